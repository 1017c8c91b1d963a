"""Settings for networks and the wallet."""

import attrs

from promus_core.config.checks import positive


@attrs.frozen(kw_only=True)
class NetworkConfig:
    """An EVM chain beyond the built-in ones, or another endpoint for one of them."""

    chain_id: int | None = attrs.field(default=None, validator=positive)
    rpc_url: str | None = None
    explorer: str | None = None


@attrs.frozen(kw_only=True)
class WalletConfig:
    receipt_timeout_seconds: float = attrs.field(default=60, validator=positive)
