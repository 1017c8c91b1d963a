"""What every command needs before it runs."""

import logging

import dotenv

from promus_cli.terminal import printable
from promus_core import ConfigError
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
    path = promus_home() / ".env"
    try:
        dotenv.load_dotenv(path, interpolate=False, encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
