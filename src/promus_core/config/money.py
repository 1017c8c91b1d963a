"""Settings for networks and the wallet."""

from decimal import Decimal

import attrs

from promus_core.config.checks import optional_decimal, positive


@attrs.frozen(kw_only=True)
class NetworkConfig:
    """An EVM chain beyond the built-in ones, or another endpoint for one of them."""

    chain_id: int | None = attrs.field(default=None, validator=positive)
    rpc_url: str | None = None
    explorer: str | None = None
    mainnet: bool | None = None
    """Whether its coins are worth money. For a chain that is not built in, assume that they are."""


@attrs.frozen(kw_only=True)
class WalletConfig:
    receipt_timeout_seconds: float = attrs.field(default=60, validator=positive)
    max_fee_gwei: Decimal = attrs.field(
        default=Decimal(100), converter=optional_decimal, validator=positive
    )
    """No transaction is signed, or signed again, at a higher price per gas."""


@attrs.frozen(kw_only=True)
class Allowance:
    to: str
    asset: str
    per_day: str
