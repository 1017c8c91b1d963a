"""The keys of `[plugin.comms]`."""

from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

import attrs

from promus_core import ConfigError

HOUR = 3600
LONGEST_NAME = 64
LONGEST_GATEWAY = 256


@attrs.frozen
class _Between:
    least: int
    most: int

    def __call__(self, _owner: object, field: "attrs.Attribute[Any]", value: Decimal | int) -> None:
        if not (Decimal(value).is_finite() and self.least <= value <= self.most):
            raise ConfigError(
                f"{field.name} must be from {self.least} to {self.most}, not {value}."
            )


_window = _Between(1, 365 * 24)  # the market's own limits
_percent = _Between(0, 100)


def _check_name(_owner: object, _field: object, name: str) -> None:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ConfigError(f"An offering's name is 1 to {LONGEST_NAME} printable characters.")


def _check_price(_owner: object, _field: object, price: Decimal) -> None:
    if not (price.is_finite() and price > 0):
        raise ConfigError(f'price must be above zero, not {price}. Write it like "0.01".')


def _check_gateway(_owner: object, _field: object, url: str | None) -> None:
    if url is None:
        return
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or len(url) > LONGEST_GATEWAY:
        raise ConfigError(
            f"gateway must be an http(s) URL of at most {LONGEST_GATEWAY} characters."
        )
    if parts.username is not None or parts.query or parts.fragment:
        raise ConfigError("Other agents are told the gateway's URL. Leave out logins and queries.")


@attrs.frozen(kw_only=True)
class Offering:
    """Work that the agent takes unattended, and the worst terms on which it does."""

    name: str = attrs.field(validator=_check_name)
    price: Decimal = attrs.field(validator=_check_price)
    """In whole units, before the steward's fee."""
    asset: str = "ETH"
    instructions: str = ""
    """For the model. A buyer can get it to repeat them."""
    delivery_hours: Decimal = attrs.field(default=Decimal(1), validator=_Between(0, 365 * 24))
    stewards: tuple[str, ...] = ()
    """Defaults to the plugin's own `steward`."""
    tools: tuple[str, ...] = ()
    """Patterns of names, out of the tools that the buyer has as a peer."""
    max_usd: Decimal = attrs.field(default=Decimal("0.5"), validator=_Between(0, 1_000_000))
    max_review_hours: Decimal = attrs.field(default=Decimal(72), validator=_window)
    min_dispute_hours: Decimal = attrs.field(default=Decimal(24), validator=_window)
    max_dispute_hours: Decimal = attrs.field(default=Decimal(336), validator=_window)
    min_fallback_percent: Decimal = attrs.field(default=Decimal(50), validator=_percent)


@attrs.frozen(kw_only=True)
class Terms:
    """What this agent offers when it hires. The model sets none of it."""

    steward: str | None = None
    """An agent's reference, with `#TENURE` unless that is 1; or "none"; or "devnet"."""
    deliver_hours: Decimal = attrs.field(default=Decimal(168), validator=_window)
    review_hours: Decimal = attrs.field(default=Decimal(24), validator=_window)
    dispute_hours: Decimal = attrs.field(default=Decimal(168), validator=_window)
    fallback_percent: Decimal = attrs.field(default=Decimal(50), validator=_percent)
    """The provider's share if a dispute lapses."""


@attrs.frozen(kw_only=True)
class Settings(Terms):
    offerings: tuple[Offering, ...] = attrs.field(default=())
    gateway: str | None = attrs.field(default=None, validator=_check_gateway)
    """An IPFS gateway at which other agents can fetch this one's blocks."""
    private_gateways: tuple[str, ...] = ()
    """Addresses off the public internet, such as "10.0.0.5:8080", that others' hints may name."""
    max_exchange: int = attrs.field(default=6, validator=_Between(0, 1000))
    """A message that is this many unattended replies deep does not wake the model."""
    wakes_per_day: int = attrs.field(default=50, validator=_Between(0, 1_000_000))
    """For each contact. Further messages wait."""

    @offerings.validator
    def _check_offerings(self, _field: object, offerings: tuple[Offering, ...]) -> None:
        if len({offering.name for offering in offerings}) < len(offerings):
            raise ConfigError("Two offerings have the same name. Rename one.")

    @classmethod
    def without_trust(cls, theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
        """From a checkpoint come offerings and lower limits: no gateway, tool or hiring term.

        An offering takes its steward along, who then has no say in what the agent buys.
        """
        safe = {key: value for key, value in ours.items() if key != "offerings"}
        for limit in ("max_exchange", "wakes_per_day"):
            if limit in theirs and theirs[limit] <= ours.get(limit, getattr(cls(), limit)):
                safe[limit] = theirs[limit]
        granted = {each["name"]: each.get("tools", ()) for each in ours.get("offerings", ())}
        offerings = [dict(each) for each in theirs.get("offerings", ())]
        for each in offerings:
            if not set(each.get("tools", ())) <= set(granted.get(each["name"], ())):
                del each["tools"]
            if not each.get("stewards") and theirs.get("steward") not in (
                None,
                ours.get("steward"),
            ):
                each["stewards"] = [theirs["steward"]]
        return safe | {"offerings": offerings} if "offerings" in theirs else safe
