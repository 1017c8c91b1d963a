"""Settings for networks and the wallet."""

import re
from decimal import Decimal

import attrs

from promus_core.config.checks import not_negative, optional_decimal, positive
from promus_core.errors import ConfigError

_ADDRESS = "0x[0-9a-f]{40}"
_PAYEE = re.compile(rf"\*|{_ADDRESS}|eip155:\d+:{_ADDRESS}/\d+|[\w.-]+:\d+", re.IGNORECASE)
_ASSET = re.compile(f"ETH|{_ADDRESS}", re.IGNORECASE)


@attrs.frozen(kw_only=True)
class NetworkConfig:
    """An EVM chain beyond the built-in ones, or another endpoint for one of them."""

    chain_id: int | None = attrs.field(default=None, validator=positive)
    rpc_url: str | None = None
    explorer: str | None = None
    mainnet: bool | None = None
    """Whether its coins are worth money. For a chain that is not built in, assume that they are."""
    confirmations: int | None = attrs.field(default=None, validator=not_negative)
    identity_registry: str | None = None
    """With `reputation_registry`, where ERC-8004 is deployed. Listings need them."""
    reputation_registry: str | None = None
    pool_manager: str | None = None
    """Where Uniswap v4 is deployed. Pulse's swaps need it."""
    ens_rpc_url: str | None = None
    """An endpoint for the chain that holds ENS. `PROMUS_ENS_RPC_URL` wins over it."""


@attrs.frozen(kw_only=True)
class WalletConfig:
    receipt_timeout_seconds: float = attrs.field(default=60, validator=positive)
    max_fee_gwei: Decimal = attrs.field(
        default=Decimal(100), converter=optional_decimal, validator=positive
    )
    """No transaction is signed, or signed again, at a higher price per gas."""
    gas_per_day: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )
    """The ETH that may go on fees unasked. Defaults to the network's figure."""


def _check_payee(_owner: object, _field: object, to: str) -> None:
    if not _PAYEE.fullmatch(to):
        raise ConfigError('An allowance goes to an address, an agent\'s reference, or "*".')


def _check_asset(_owner: object, _field: object, asset: str) -> None:
    if not _ASSET.fullmatch(asset):
        raise ConfigError("An allowance's asset is \"ETH\" or a token's address, not its symbol.")


@attrs.frozen(kw_only=True)
class Allowance:
    """What the agent may pay one payee unasked, in whole units. Every limit that is set holds."""

    to: str = attrs.field(validator=_check_payee)
    asset: str = attrs.field(default="ETH", validator=_check_asset)
    per_day: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )
    per_week: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )
    per_month: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )
    tenure: int | None = attrs.field(default=None, validator=positive)
    """For an agent, which of its owners is trusted. Defaults to the one who minted it."""

    def __attrs_post_init__(self) -> None:
        if not self.limits:
            raise ConfigError(f'The allowance to {self.to} has no limit. Add per_day = "0.01".')

    @property
    def limits(self) -> dict[str, Decimal]:
        periods = {"day": self.per_day, "week": self.per_week, "month": self.per_month}
        return {period: limit for period, limit in periods.items() if limit is not None}
