"""Expires anyone's overdue commitments, so that a missed window costs what it should."""

import attrs

from promus_core import PluginContext, Wallet
from promus_plugin_onchain.pulse.commitments.records import Records

_IDS_AT_ONCE = 500
_BATCH = 10  # each expiry may publish too, and ten of those fit any chain's block


@attrs.frozen
class Swept:
    expired: tuple[int, ...]
    transactions: tuple[str, ...]
    left: int
    """How many overdue ones were past the limit."""


@attrs.frozen
class Sweeper:
    _ctx: PluginContext
    _records: Records

    async def overdue(self) -> list[int]:
        """Everyone's, oldest first. It starts from the first id that was pending last time."""
        records, state = self._records, self._ctx.state
        mark = f"pulse swept {records.contract.address}"
        now, end = await records.now(), await records.read("lastId") + 1
        pending = []
        for start in range(state.get(mark, 1), end, _IDS_AT_ONCE):
            pending += await records.read("pendingBetween", start, start + _IDS_AT_ONCE)
        state.set(mark, pending[0]["id"] if pending else end)
        return [each["id"] for each in pending if now > each["closesAt"]]

    async def sweep(self, limit: int = 100) -> Swept:
        """The agent pays the gas, under its daily cap. Sweepers may race without harm."""
        overdue, contract = await self.overdue(), self._records.contract
        chosen = overdue[:limit]
        receipts = [
            await self._ctx.require(Wallet).housekeep(
                contract.call("expireMany", chosen[start : start + _BATCH])
            )
            for start in range(0, len(chosen), _BATCH)
        ]
        ended = contract.events("Settled", [log for each in receipts for log in each.logs])
        return Swept(
            tuple(event.arguments["id"] for event in ended),
            tuple(each.hash for each in receipts),
            len(overdue) - len(chosen),
        )
