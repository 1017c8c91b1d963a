"""Typed settings. They hold no secret: keys come from the environment."""

from promus_core.config.agent import Config, Settings, list_agents
from promus_core.config.identity import Identity, StorageConfig, SyncConfig
from promus_core.config.mind import (
    ApprovalMode,
    ApprovalsConfig,
    BrainConfig,
    Compaction,
    Grant,
    ImportsConfig,
    Limits,
    ModelConfig,
    SkillsConfig,
)
from promus_core.config.money import Allowance, NetworkConfig, WalletConfig
from promus_core.config.reading import read_toml_text, structure
from promus_core.shapes import suggestion

__all__ = [
    "Allowance",
    "ApprovalMode",
    "ApprovalsConfig",
    "BrainConfig",
    "Compaction",
    "Config",
    "Grant",
    "Identity",
    "ImportsConfig",
    "Limits",
    "ModelConfig",
    "NetworkConfig",
    "Settings",
    "SkillsConfig",
    "StorageConfig",
    "SyncConfig",
    "WalletConfig",
    "list_agents",
    "read_toml_text",
    "structure",
    "suggestion",
]
