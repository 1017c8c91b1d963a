"""The keys of `[plugin.telegram]`."""

import ipaddress
import re
from urllib.parse import urlsplit

import attrs

from promus_core import ConfigError

NAME = "telegram"
"""Of the plugin, and of its channel for pairing."""

_VARIABLE = re.compile(r"TELEGRAM_\w*TOKEN", re.ASCII)


@attrs.frozen(kw_only=True)
class Settings:
    token_variable: str = "TELEGRAM_BOT_TOKEN"
    """The environment variable that holds the token. Each agent needs a bot of its own."""
    api_url: str = "https://api.telegram.org"
    poll_seconds: int = 25
    """How long Telegram may hold a request for updates open."""
    pace_seconds: float = 1
    """The time between two writes to a chat, and so between the updates of a growing reply."""

    def __attrs_post_init__(self) -> None:
        if not _VARIABLE.fullmatch(self.token_variable):
            raise ConfigError("token_variable must start with TELEGRAM_ and end with TOKEN.")
        if not (self.api_url.startswith("https://") or self.is_loopback):
            raise ConfigError("api_url gets the token, so it must be https://, or on loopback.")
        if not (1 <= self.poll_seconds <= 50 and 0 < self.pace_seconds <= 60):
            raise ConfigError("Give poll_seconds from 1 to 50, and pace_seconds above 0 to 60.")

    @property
    def is_loopback(self) -> bool:
        try:
            host = urlsplit(self.api_url).hostname or ""
            return host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            return False
