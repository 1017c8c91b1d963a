"""Lists models and chooses one. Light to import: no provider's SDK loads until it is asked."""

from promus_core.brain.providers import PROVIDERS, Provider
from promus_core.models.catalog import (
    ModelInfo,
    current_model,
    known_models,
    missing_key,
    offered_models,
)
from promus_core.models.choosing import choose_model, remove_fallback
from promus_core.models.keys import Keyring, NoKeyring

__all__ = [
    "PROVIDERS",
    "Keyring",
    "ModelInfo",
    "NoKeyring",
    "Provider",
    "choose_model",
    "current_model",
    "known_models",
    "missing_key",
    "offered_models",
    "remove_fallback",
]
