"""Model providers. The modules `claude`, `responses` and `chat` hold theirs, and load slowly."""

from promus_core.brain.fallback import FallbackBrain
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
    "FallbackBrain",
    "ModelRequest",
    "Retrying",
    "StaleThinking",
    "TextDelta",
    "ThinkingDelta",
    "Usage",
    "UsageOf",
]
