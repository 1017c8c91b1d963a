"""Settings for the agent's token, its block store and its syncs."""

import re
from typing import Any, Literal

import attrs

from promus_core.config.checks import not_negative, one_of, positive
from promus_core.errors import ConfigError

_URL = re.compile(r"https?://(?:[a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?(?:/[^\s?#]*)?", re.I)
# A restored config may be a thief's, so it cannot name a variable that holds any other secret.
_TOKEN_VARIABLE = re.compile(r"PROMUS_REPLICA_[A-Z0-9_]+")


@attrs.frozen(kw_only=True)
class Identity:
    """The token's reference, and the addresses of the operator and of the agent's own wallet."""

    ref: str
    operator: str
    agent: str


def _check_url(_owner: object, field: "attrs.Attribute[Any]", url: str | None) -> None:
    if url is not None and not ((match := _URL.fullmatch(url)) and int(match[1] or 0) < 2**16):
        raise ConfigError(
            f"A replica's {field.name} must be an http(s) URL with no password or query. "
            "Put its token in the variable that token_env names."
        )


def _check_variable(_owner: object, _field: object, name: str | None) -> None:
    if name is not None and not _TOKEN_VARIABLE.fullmatch(name):
        raise ConfigError(
            "A replica's token_env is not the token but the name of a variable, which must begin "
            'with PROMUS_REPLICA_. Write it like "PROMUS_REPLICA_OFFICE".'
        )


@attrs.frozen(kw_only=True)
class Replica:
    """A further place for the blocks: a Kubo node's API, or a Pinning Service API."""

    kind: Literal["kubo", "pinning"] = attrs.field(validator=one_of("kubo", "pinning"))
    url: str = attrs.field(validator=_check_url)
    token_env: str | None = attrs.field(default=None, validator=_check_variable)
    gateway: str | None = attrs.field(default=None, validator=_check_url)
    """Where a pinning service's blocks can be read back. A Kubo node is read through its API."""


@attrs.frozen(kw_only=True)
class StorageConfig:
    """Where blocks go. `PROMUS_STORAGE_BACKEND` and `PROMUS_IPFS_*` win over these."""

    backend: str | None = None
    ipfs_api_url: str | None = None
    ipfs_gateway: str | None = None
    replicas: tuple[Replica, ...] = attrs.field(default=(), converter=tuple)


@attrs.frozen(kw_only=True)
class SyncConfig:
    delay_seconds: float = attrs.field(default=30, validator=not_negative)
    log_interval_seconds: float = attrs.field(default=3600, validator=positive)
    replica_seconds: float = attrs.field(default=3, validator=positive)
    """How long a sync goes on copying to replicas once it has its receipt."""
