"""Which allowance covers a payment, and how much of it is left."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import attrs

from promus_core.chain import Asset, Ref, parse_address
from promus_core.clock import Clock
from promus_core.config import Allowance, Config
from promus_core.errors import ConfigError
from promus_core.ledger import UNKNOWN_SPENDING, Ledger
from promus_core.wallet.actions import Payee

_FIRST_TENURE = 1
_FIRST_DAY = date(1970, 1, 1)


@attrs.frozen
class Room:
    """What is left, in base units, under the tightest of an allowance's limits."""

    allowance: Allowance
    asset: Asset
    period: str
    left: int
    is_unknown: bool
    """Another host may have spent it."""

    def __str__(self) -> str:
        when = "today" if self.period == "day" else f"this {self.period}"
        return f"{self.asset.format(self.left)} left {when}"

    @property
    def budget(self) -> str:
        return _budget(self.allowance)


@attrs.frozen
class SpendingLimits:
    """What the wallet may still do unasked. Gas is in wei."""

    allowances: tuple[Room, ...]
    gas_per_day: int
    gas_spent: int


def normalised(allowance: Allowance, config: Config) -> Allowance:
    """With its payee and asset spelled in the one way that they are compared in."""
    to, asset = allowance.to, allowance.asset
    try:
        if to != "*":
            to = str(Ref.parse(to, config)) if ":" in to else parse_address(to)
        asset = "ETH" if asset.upper() == "ETH" else parse_address(asset)
    except ConfigError as error:
        raise ConfigError(f"The allowance to {allowance.to} is wrong. {error}") from error
    tenure = (allowance.tenure or _FIRST_TENURE) if ":" in to else None
    return attrs.evolve(allowance, to=to, asset=asset, tenure=tenure)


class Allowances:
    def __init__(self, config: Config, ledger: Ledger, clock: Clock) -> None:
        self._config = config
        self._ledger = ledger
        self._clock = clock
        self._loaded: tuple[tuple[int, str], dict[tuple[str, str], Allowance]] | None = None

    def in_force(self) -> dict[tuple[str, str], Allowance]:
        """By payee and asset. A change to those in `config.toml` takes effect at once."""
        config, ledger = self._config, self._ledger
        edits, text = ledger.allowance_edits_since_opening, ledger.read_settings()
        if not self._loaded or self._loaded[0] != (edits, text):
            if edits or (not config.embedded and self._were_edited_by_hand(text)):
                config = config.with_toml(text)
            found: dict[tuple[str, str], Allowance] = {}
            for each in (normalised(allowance, config) for allowance in config.allowances):
                key = each.to, each.asset
                found[key] = _tightest(found.get(key, each), each)
            self._loaded = (edits, text), found
        return self._loaded[1]

    def covering(self, payee: Payee, asset: Asset) -> Allowance | None:
        """The most specific one alone decides, so a limit of zero shuts one payee out of "*"."""
        in_force = self.in_force()
        names = (payee.key, payee.address or "*", "*")
        return next((in_force[to, asset.key] for to in names if (to, asset.key) in in_force), None)

    def room(self, allowance: Allowance, asset: Asset) -> Room:
        budget, spent = _budget(allowance), self._ledger.transactions.spent
        rooms = []
        for period, limit in allowance.limits.items():
            since = _first_day(period, self._clock.today())
            is_unknown = spent(UNKNOWN_SPENDING, since) > 0
            left = 0 if is_unknown else max(asset.parse(limit) - spent(budget, since), 0)
            rooms.append(Room(allowance, asset, period, left, is_unknown))
        return min(rooms, key=lambda room: room.left)

    def _were_edited_by_hand(self, text: str) -> bool:
        """Until they are, the config may hold others that were given in code."""
        with suppress(ConfigError):
            both = (self._ledger.settings_at_opening, text)
            before, now = (self._config.with_toml(each).allowances for each in both)
            return before != now
        return True


def _tightest(one: Allowance, other: Allowance) -> Allowance:
    """Two for the same payee and asset both hold."""
    least: dict[str, Any] = {}
    for name in ("per_day", "per_week", "per_month", "tenure"):
        given = {getattr(one, name), getattr(other, name)} - {None}
        least[name] = min(given, default=None)
    return attrs.evolve(one, **least)


def _budget(allowance: Allowance) -> str:
    return f"{allowance.to} {allowance.asset}"


def _first_day(period: str, today: int) -> int:
    calendar = _FIRST_DAY + timedelta(today)
    return today - {"day": 0, "week": calendar.weekday(), "month": calendar.day - 1}[period]
