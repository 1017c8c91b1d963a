"""The settings in force: the config, with the defaults and the environment applied."""

from typing import Any

import attrs
import msgspec

from promus_core.brain.providers import chosen_model
from promus_core.config import Config, Settings
from promus_core.grants import agent_limits
from promus_core.redaction import redact
from promus_core.storage import backend_name


def settings_in_force(config: Config) -> dict[str, Any]:
    """Plain data, with what is unset left out and any key in a URL redacted."""
    brain = attrs.evolve(config.brain, model=chosen_model(config.brain) or None)
    backend = backend_name(config) if config.identity else None
    resolved = config.replace(
        brain=brain,
        limits=agent_limits(config),
        storage=attrs.evolve(config.storage, backend=backend),
    )
    keys = [field.name for field in attrs.fields(Settings) if field.name != "identity"]
    settings: dict[str, Any] = _tidy(msgspec.to_builtins({k: getattr(resolved, k) for k in keys}))
    return settings


def _tidy(value: Any) -> Any:
    if isinstance(value, dict):
        tidied = {key: _tidy(item) for key, item in value.items()}
        return {key: item for key, item in tidied.items() if item not in (None, {}, [])}
    if isinstance(value, list | tuple):
        return [_tidy(item) for item in value]
    return redact(value) if isinstance(value, str) else value
