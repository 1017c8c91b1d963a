"""The keys of `[plugin.onchain.pulse]`. The model sets none of them."""

import re
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

import attrs

from promus_core import ConfigError
from promus_core.storage import is_on_this_machine

SHORTEST_DELAY = 10
LONGEST_PERIOD = 30 * 86_400

_LONGEST_PAYMENT_DELAY = 60  # a tool that pays has a time limit
_ADDRESS = re.compile("0x[0-9a-f]{40}", re.IGNORECASE)


@attrs.frozen
class _Between:
    least: int
    most: int

    def __call__(self, _owner: object, field: "attrs.Attribute[Any]", value: Decimal | int) -> None:
        if not (Decimal(value).is_finite() and self.least <= value <= self.most):
            raise ConfigError(
                f"{field.name} must be from {self.least} to {self.most}, not {value}."
            )


def _check_asset(_owner: object, field: "attrs.Attribute[Any]", asset: str) -> None:
    if not (asset.upper() == "ETH" or _ADDRESS.fullmatch(asset)):
        raise ConfigError(f'{field.name} is "ETH" or a token\'s address, not its symbol.')


def _check_price(_owner: object, _field: object, price: Decimal) -> None:
    if not (price.is_finite() and price > 0 and abs(price.adjusted()) < 60):
        raise ConfigError(f'min_price must be above zero, not {price}. Write it like "1900".')


def _check_attester(_owner: object, _field: object, address: str | None) -> None:
    if address is not None and not _ADDRESS.fullmatch(address):
        raise ConfigError("attester is the address that signs. Write 0x and 40 hex digits.")


def _check_url(_owner: object, field: "attrs.Attribute[Any]", url: str | None) -> None:
    if url is None:
        return
    try:
        parts = urlsplit(url)
        schemes = ("http", "https") if is_on_this_machine(url) else ("https",)
        is_sound = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise ConfigError(f"{field.name} is sent secrets. Use https, or http on this machine.")


@attrs.frozen(kw_only=True)
class Pair:
    """One direction in which the agent may trade, and the worst price at which it does."""

    sell: str = attrs.field(validator=_check_asset)
    buy: str = attrs.field(validator=_check_asset)
    min_price: Decimal = attrs.field(validator=_check_price)
    """Whole units of `buy` for one of `sell`, after the pool's fee."""
    fee: int = attrs.field(default=3000, validator=_Between(0, 1_000_000))
    """With `tick_spacing`, it names the pool. In millionths."""
    tick_spacing: int = attrs.field(default=60, validator=_Between(1, 32_767))

    def __attrs_post_init__(self) -> None:
        if self.sell.lower() == self.buy.lower():
            raise ConfigError(f"A pair sells and buys {self.sell}. Name two different assets.")


@attrs.frozen(kw_only=True)
class PulseSettings:
    delay_seconds: int = attrs.field(default=30, validator=_Between(SHORTEST_DELAY, LONGEST_PERIOD))
    window_seconds: int = attrs.field(default=3600, validator=_Between(60, LONGEST_PERIOD))
    attester: str | None = attrs.field(default=None, validator=_check_attester)
    """Without one, commitments are self-attested. Without a URL, a plugin signs for it."""
    attester_url: str | None = attrs.field(default=None, validator=_check_url)
    commit_payments: bool = False
    """Whether every payment that the model starts waits behind a commitment."""
    sweep_minutes: int = attrs.field(default=0, validator=_Between(0, 525_600))
    """How often the gateway expires everyone's overdue commitments. Zero is never."""
    pairs: tuple[Pair, ...] = ()
    slippage_percent: Decimal = attrs.field(default=Decimal("0.5"), validator=_Between(0, 50))
    trading_api_url: str | None = attrs.field(default=None, validator=_check_url)

    def __attrs_post_init__(self) -> None:
        if self.attester_url and not self.attester:
            raise ConfigError("attester_url needs attester, the address that signs there. Add it.")
        if self.commit_payments and self.delay_seconds > _LONGEST_PAYMENT_DELAY:
            raise ConfigError(
                f"With commit_payments, delay_seconds is at most {_LONGEST_PAYMENT_DELAY}."
            )
        if len({(pair.sell.lower(), pair.buy.lower()) for pair in self.pairs}) < len(self.pairs):
            raise ConfigError("Two pairs sell and buy the same assets. Remove one.")
