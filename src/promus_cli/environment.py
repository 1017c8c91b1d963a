"""What every command needs before it runs."""

import logging
import os
from pathlib import Path

import dotenv

from promus_cli.terminal import printable
from promus_core import ConfigError, models
from promus_core.files import make_private_folder
from promus_core.home import promus_home
from promus_core.redaction import redact

_from_file: dict[str, str] = {}


class _OneLine(logging.Formatter):
    """No traceback and no secret: a tool's or plugin's fault is not the operator's to debug."""

    def format(self, record: logging.LogRecord) -> str:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        return printable(redact(f"Warning: {record.getMessage()}{cause}"))


def prepare() -> None:
    """Send warnings to stderr, and read the home's `.env`, never the working folder's."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(handlers=[handler])
    _from_file.clear()
    read_env_file()


def read_env_file() -> None:
    """Take in the file's variables, also again after an edit. The process's own come first."""
    stored, own = stored_variables(), _inherited()
    for name in os.environ.keys() - own.keys() - stored.keys():
        del os.environ[name]
    _from_file.clear()
    _from_file.update({name: value for name, value in stored.items() if name not in own})
    os.environ.update(_from_file)


def own_variables() -> dict[str, str]:
    """What this login has beyond the file, and so what an unattended process must be handed.

    It opens the keyring for any key that is there alone.
    """
    keyring, held = models.Keyring(promus_home()), {}
    try:
        held = {name: keyring.get(name) for name in keyring.names() if not os.environ.get(name)}
    except models.NoKeyring as error:
        logging.getLogger(__name__).warning("%s", error)
    return _inherited() | {name: value for name, value in held.items() if value}


def _inherited() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _from_file.get(name) != value}


def stored_variables() -> dict[str, str]:
    try:
        values = dotenv.dotenv_values(env_file(), interpolate=False, encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{env_file()} is not UTF-8 text. Save it as UTF-8.") from error
    return {name: value for name, value in values.items() if value is not None}


def env_file() -> Path:
    return promus_home() / ".env"


def is_stored(variable: str) -> bool:
    return bool(stored_variables().get(variable))


def store_secret(variable: str, value: str) -> None:
    make_private_folder(env_file().parent)
    env_file().touch(mode=0o600)
    env_file().chmod(0o600)
    dotenv.set_key(env_file(), variable, value.strip())


def remove_secret(variable: str) -> None:
    if variable in stored_variables():
        dotenv.unset_key(env_file(), variable)
