"""What every command needs before it runs."""

import logging
from pathlib import Path

import dotenv

from promus_cli.terminal import printable
from promus_core import ConfigError
from promus_core.files import make_private_folder
from promus_core.home import promus_home
from promus_core.redaction import redact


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
    path = env_file()
    try:
        dotenv.load_dotenv(path, interpolate=False, encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def env_file() -> Path:
    return promus_home() / ".env"


def is_stored(variable: str) -> bool:
    return bool(dotenv.dotenv_values(env_file(), encoding="utf-8-sig").get(variable))


def store_secret(variable: str, value: str) -> None:
    make_private_folder(env_file().parent)
    env_file().touch(mode=0o600)
    env_file().chmod(0o600)
    dotenv.set_key(env_file(), variable, value.strip())
