"""Model providers. `ClaudeBrain` is in `promus_core.brain.claude`, which is slow to import."""

from promus_core.brain.protocol import (
    Block,
    Brain,
    BrainEvent,
    BrainUnavailable,
    Completion,
    ContextOverflow,
    ModelRequest,
    Retrying,
    StaleThinking,
    TextDelta,
    ThinkingDelta,
    Usage,
    UsageOf,
)

__all__ = [
    "Block",
    "Brain",
    "BrainEvent",
    "BrainUnavailable",
    "Completion",
    "ContextOverflow",
    "ModelRequest",
    "Retrying",
    "StaleThinking",
    "TextDelta",
    "ThinkingDelta",
    "Usage",
    "UsageOf",
]
