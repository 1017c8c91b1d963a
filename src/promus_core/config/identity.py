"""Settings for the agent's token, its block store and its syncs."""

import attrs

from promus_core.config.checks import not_negative, positive


@attrs.frozen(kw_only=True)
class Identity:
    """The token's reference, and the addresses of the operator and of the agent's own wallet."""

    ref: str
    operator: str
    agent: str


@attrs.frozen(kw_only=True)
class StorageConfig:
    """Where blocks go. `PROMUS_STORAGE_BACKEND` and `PROMUS_IPFS_*` win over these."""

    backend: str | None = None
    ipfs_api_url: str | None = None
    ipfs_gateway: str | None = None


@attrs.frozen(kw_only=True)
class SyncConfig:
    delay_seconds: float = attrs.field(default=30, validator=not_negative)
    log_interval_seconds: float = attrs.field(default=3600, validator=positive)
