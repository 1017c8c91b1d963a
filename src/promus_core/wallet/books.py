"""Keeps the ledger in step with the journal. They share a database, and each of its commits."""

from collections.abc import Callable

import attrs
from eth_utils.crypto import keccak

from promus_core.clock import Clock
from promus_core.ledger import Kind, Ledger, Outcome, Record
from promus_core.wallet.gas import ESSENTIAL, GasCap
from promus_core.wallet.journal import Entry, Status
from promus_core.wallet.terms import Terms

_TOKEN_EVENTS = {
    Kind.PAYMENT: keccak(text="Transfer(address,address,uint256)"),
    Kind.TOKEN_APPROVAL: keccak(text="Approval(address,address,uint256)"),
}


class Books:
    def __init__(
        self, ledger: Ledger, gas: GasCap, is_paused: Callable[[], bool], clock: Clock
    ) -> None:
        self._records = ledger.transactions
        self._gas = gas
        self._is_paused = is_paused
        self._clock = clock

    def changed(self, entry: Entry) -> None:
        if record := self._records.find(entry.intent):
            day = self._clock.today() if entry.fee > record.fee else record.fee_day
            outcome = _outcome(record, entry)
            self._records.put(
                attrs.evolve(record, outcome=outcome, tx=entry.hash, fee=entry.fee, fee_day=day)
            )

    def withdrawn(self, entry: Entry) -> None:
        self._records.remove(entry.intent)

    def is_held_back(self, entry: Entry) -> bool:
        if not self._is_paused():
            return False
        record = self._records.find(entry.intent)
        return record is not None and record.kind not in ESSENTIAL

    def may_reprice(self, entry: Entry, terms: Terms) -> bool:
        if (record := self._records.find(entry.intent)) is None:
            return True
        counted = record.capped_fee if record.fee_day == self._clock.today() else 0
        more = attrs.evolve(record, fee=terms.most).capped_fee - counted
        return self._gas.objection(record.kind, more) is None


def _outcome(record: Record, entry: Entry) -> Outcome:
    topic = _TOKEN_EVENTS.get(record.kind)
    if entry.receipt and entry.status is Status.CONFIRMED and topic and record.asset != "ETH":
        # Some tokens return false instead of reverting, which a receipt does not show.
        logged = {(log.address, log.topics[:1]) for log in entry.receipt.logs}
        if (record.asset, (topic,)) not in logged:
            return Outcome.UNACKNOWLEDGED
    return Outcome(entry.status.value)
