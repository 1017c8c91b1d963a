"""Changes to `config.toml` that keep the operator's comments and layout."""

from collections.abc import Callable

import tomlkit

from promus_core.config import Config, read_toml_text
from promus_core.errors import ConfigError
from promus_core.files import write_atomically
from promus_core.locks import Locks


def edit_config(
    config: Config, change: Callable[[tomlkit.TOMLDocument], object], *, first_text: str = ""
) -> Config:
    """Apply `change` to the agent's file, or else to `first_text`, and save it if it is valid."""
    if config.embedded:
        raise ConfigError("An embedded agent has no config.toml. Change its Config in your code.")
    path = config.folder.config_file
    with Locks(config.folder.locks).hold_blocking("config"):
        text = read_toml_text(path) if path.exists() else first_text
        config.with_toml(text)  # so that a syntax error gets our message, not tomlkit's
        document = tomlkit.parse(text)
        change(document)
        text = tomlkit.dumps(document)
        changed = config.with_toml(text)
        write_atomically(path, text.encode(), durable=True)
    return changed
