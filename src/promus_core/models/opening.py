"""Builds the brain of a built-in provider."""

import pkgutil
from collections.abc import Callable

from promus_core.brain import Brain, BrainUnavailable
from promus_core.brain.providers import PROVIDERS, Provider, key_variable
from promus_core.config import Config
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
    build: Callable[..., Brain]
    if settings.provider == "local":
        build = pkgutil.resolve_name("promus_core.models.local:LocalBrain")
        return build(settings, config.home)
    build = pkgutil.resolve_name(REMOTE_BRAINS[settings.provider])
    try:
        return build(settings, api_key=find_key(config.home, key_variable(settings)))
    except NoKeyring as error:  # like a missing key, so that unattended work waits and is not lost
        raise BrainUnavailable(str(error)) from error
