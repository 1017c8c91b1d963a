"""Builds the brain of a built-in provider."""

import pkgutil

from promus_core.brain import Brain, BrainUnavailable
from promus_core.brain.providers import PROVIDERS, Provider, key_variable
from promus_core.config import Config, ModelConfig
from promus_core.models.keys import NoKeyring, find_key

__all__ = ["PROVIDERS", "REMOTE_BRAINS", "Provider", "open_builtin_brain"]

# By name, since each SDK takes most of a second to import and a command needs one at most.
REMOTE_BRAINS = {
    "anthropic": "promus_core.brain.claude:ClaudeBrain",
    "openai": "promus_core.brain.responses:OpenAIBrain",
    "gemini": "promus_core.brain.chat:ChatBrain",
    "compatible": "promus_core.brain.chat:ChatBrain",
}


def open_builtin_brain(config: Config) -> Brain:
    settings = config.brain
    if settings.provider == "local":
        return _build("promus_core.models.local:LocalBrain", settings, home=config.home)
    try:
        key = find_key(config.home, key_variable(settings))
    except NoKeyring as error:  # like a missing key, so that unattended work waits and is not lost
        raise BrainUnavailable(str(error)) from error
    return _build(REMOTE_BRAINS[settings.provider], settings, api_key=key)


def _build(name: str, settings: ModelConfig, **options: object) -> Brain:
    brain: Brain = pkgutil.resolve_name(name)(settings, **options)
    return brain
