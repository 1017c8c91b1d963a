"""The daily gas cap, and the part of the balance that is kept for syncs and deadlines."""

from fractions import Fraction

from promus_core.chain import ETH, Network, format_ether
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.ledger import GAS, Kind, Ledger

# Each kind stops when the day's fees reach this share of the cap. A model can cause syncs by
# writing notes, so syncs too must leave something for deadlines.
_SHARES = {Kind.SYNC: Fraction(7, 8), Kind.TAKEOVER: Fraction(1), Kind.DEADLINE: Fraction(1)}
_ORDINARY_SHARE = Fraction(1, 2)
ESSENTIAL = frozenset(_SHARES)
"""The kinds that go on during a pause, and may use the reserves."""

_GAS_PER_SYNC = 100_000
_SYNCS_IN_RESERVE, _SYNCS_OF_WARNING = 5, 20


class GasCap:
    def __init__(self, config: Config, network: Network, ledger: Ledger, clock: Clock) -> None:
        chosen = config.wallet.gas_per_day
        self.per_day = network.gas_per_day if chosen is None else ETH.parse(chosen)
        self._ledger = ledger
        self._clock = clock

    @property
    def spent_today(self) -> int:
        return self._ledger.transactions.spent(GAS, self._clock.today())

    def objection(self, kind: Kind, fee: int) -> str | None:
        limit = int(self.per_day * _SHARES.get(kind, _ORDINARY_SHARE))
        if fee <= (left := max(limit - self.spent_today, 0)):
            return None
        return (
            f"its fee may reach {format_ether(fee)}, and today's gas cap "
            f"(wallet.gas_per_day) leaves {format_ether(left)} for it"
        )


def balance_reserve(gas_price: int) -> int:
    return _SYNCS_IN_RESERVE * _GAS_PER_SYNC * gas_price


def low_balance(gas_price: int) -> int:
    return _SYNCS_OF_WARNING * _GAS_PER_SYNC * gas_price
