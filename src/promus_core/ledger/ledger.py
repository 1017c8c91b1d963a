"""The one place to ask what was spent."""

from contextlib import suppress
from decimal import Decimal

import attrs
import msgspec

from promus_core.clock import Clock
from promus_core.config import read_toml_text
from promus_core.errors import ConfigError, StorageError
from promus_core.home import AgentFolder
from promus_core.ledger.models import NANO, ModelCost, ModelCosts, ModelSpending
from promus_core.ledger.report import Line
from promus_core.ledger.transactions import (
    UNKNOWN_SPENDING,
    Kind,
    Outcome,
    Record,
    Transactions,
)
from promus_core.principals import Principal
from promus_core.state import State

_TOLD = {
    Outcome.PENDING: "sent as {tx} and may still be mined. Do not pay it another way",
    Outcome.CONFIRMED: "confirmed in {tx}. Do not repeat it",
    Outcome.REVERTED: "reverted in {tx}, so only its fee was spent",
    Outcome.SUPERSEDED: "never mined, so nothing was spent",
    Outcome.UNACKNOWLEDGED: "mined in {tx}, but the token logged nothing. Check the balances",
}


@attrs.frozen
class _Page:
    day: int
    transactions: list[Record]
    model_costs: list[ModelCost]
    unknown_spending: bool


class Ledger:
    """Days are counted in UTC from 1970, as `Clock.today` gives them."""

    def __init__(self, state: State, clock: Clock) -> None:
        self.transactions = Transactions(state)
        self._models = ModelCosts(state)
        self._state = state
        self._clock = clock
        self._edits_at_opening = self._allowance_edits()
        # Noted here, since a ledger opens with its agent and a wallet only at its first use.
        self._config_file = AgentFolder(state.path.parent).config_file
        self.settings_at_opening = self.read_settings()

    def add_model_cost(
        self,
        principal: Principal,
        session: str,
        *,
        plugin: str | None,
        model: str,
        tokens: int,
        usd: Decimal,
    ) -> None:
        """`plugin` is the one whose listener began the turn, which makes the turn unattended."""
        whose = (self._clock.today(), principal.key, session, plugin or "", model)
        self._models.add(ModelCost(*whose, tokens, int(usd * NANO)))

    def model_spending_today(self, principal: Principal | None = None) -> ModelSpending:
        """One principal's spending since midnight UTC, or the whole agent's."""
        return self._models.spending(self._clock.today(), principal.key if principal else None)

    def lines(
        self,
        *,
        days: int | None = None,
        principal: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
    ) -> list[Line]:
        """Every payment, fee and model cost, oldest first. `days` counts back, today included."""
        span = (0 if days is None else max(self._clock.today() - days + 1, 0), 2**31)
        lines = [
            *map(Line.of_cost, self._models.between(*span)),
            *map(Line.of_record, self.transactions.between(*span)),
        ]
        wanted = (
            line
            for line in lines
            if principal in (None, line.principal)
            and session in (None, line.session)
            and plugin in (None, line.plugin)
        )
        return sorted(wanted, key=lambda line: line.at)

    def describe_call(self, call: str) -> str | None:
        """What is on record about the payments of one stored tool call, for telling its model."""
        told = []
        for record in self.transactions.of_call(call):
            outcome = _TOLD[record.outcome].format(tx=record.tx)
            told.append(
                f"{record.summary}: {'signed' if record.kind is Kind.SIGNATURE else outcome}."
            )
            if record.outcome is not Outcome.PENDING:
                self.transactions.mark_reported(record.intent)
        return " ".join([*told, "The call's other effects are unknown."]) if told else None

    def days(self) -> list[int]:
        """The days for which `export_day` has something."""
        return sorted(self.transactions.days() | self._models.days())

    def export_day(self, day: int) -> bytes:
        """One day as JSON, with all that its amounts spent follow from. It holds no key."""
        unknown = self.transactions.spent(UNKNOWN_SPENDING, day, day) > 0
        records = sorted(self.transactions.between(day, day), key=lambda record: record.intent)
        return msgspec.json.encode(_Page(day, records, self._models.between(day, day), unknown))

    def import_day(self, exported: bytes) -> None:
        """Add what is new. Importing twice, or an older export, counts nothing again."""
        try:
            page = msgspec.json.decode(exported, type=_Page)
        except msgspec.DecodeError as error:
            raise StorageError(f"A page of the ledger is damaged: {error}.") from error
        with self._state.transaction(durable=True):
            self._models.merge(page.model_costs)
            for record in page.transactions:
                ours = self.transactions.find(record.intent)
                is_same = ours and (ours.at, ours.nonce) == (record.at, record.nonce)
                is_settled = is_same and record.outcome is not Outcome.PENDING
                if ours is None or (is_settled and ours.outcome is Outcome.PENDING):
                    self.transactions.put(record)
            if page.unknown_spending:
                self.transactions.add_spent(UNKNOWN_SPENDING, page.day, 1)

    def unexplained(self, account: str, nonce: int) -> int:
        """How many of the account's nonces, from the last takeover up to `nonce`, lack a record."""
        records = self.transactions.before_nonce(account, nonce)
        # A pending one explains nothing: another transaction may have taken its nonce.
        unmined = (Outcome.PENDING, Outcome.SUPERSEDED)
        kinds = {each.nonce or 0: each.kind for each in records if each.outcome not in unmined}
        start = max((used for used, kind in kinds.items() if kind is Kind.TAKEOVER), default=0)
        return nonce - start - sum(used >= start for used in kinds)

    def count_allowances_as_spent(self) -> None:
        """Until each allowance's period ends, or the operator calls `forget_unknown_spending`."""
        self.transactions.add_spent(UNKNOWN_SPENDING, self._clock.today(), 1)

    def forget_unknown_spending(self) -> None:
        self.transactions.clear_spent(UNKNOWN_SPENDING)

    def note_allowances_edited(self) -> None:
        with self._state.transaction(durable=True):
            self._state.store("allowances").set("edits", self._allowance_edits() + 1)

    @property
    def allowance_edits_since_opening(self) -> int:
        """Above zero, the config that this process started with is out of date."""
        return self._allowance_edits() - self._edits_at_opening

    def read_settings(self) -> str:
        """The agent's `config.toml`. One that cannot be read is empty, and so allows nothing."""
        with suppress(ConfigError):
            return read_toml_text(self._config_file)
        return ""

    def _allowance_edits(self) -> int:
        return int(self._state.store("allowances").get("edits", 0))
