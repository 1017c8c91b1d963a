"""The status line."""

import asyncio
import importlib
from contextlib import suppress
from decimal import Decimal

import attrs

from promus_cli.chat.link import Link
from promus_core import PromusError, Runtime, Status
from promus_core.amounts import format_amount
from promus_core.ledger import Ledger
from promus_core.models import missing_key
from promus_core.tools import Mode
from promus_core.turn import ContextSize

_SHOWN_WEI = 10**13


@attrs.define
class StatusLine:
    mode: Mode = "chat"
    running_mode: Mode | None = None
    """That of the turn under way."""
    pictures: int = 0
    cost: Decimal = Decimal(0)
    context: ContextSize | None = None
    lacks_key: bool = False
    agent: Status | None = None
    is_attached: bool = False

    def items(self) -> list[tuple[str, str]]:
        later = " (next turn)" if self.running_mode not in (None, self.mode) else ""
        items = [("quiet" if self.mode == "chat" else "mode", self.mode + later)]
        if self.pictures:
            items.append(("mode", f"{self.pictures} attached"))
        if self.lacks_key and not self.is_attached:
            items.append(("warning", "no API key: /model"))
        if context := self.context:
            share = 100 * context.tokens // context.window
            is_full = context.tokens > context.compacts_at * 0.9
            items += [
                ("quiet", context.model),
                ("warning" if is_full else "quiet", f"{share}% ctx"),
            ]
        items.append(("quiet", f"${self.cost:.2f}" if self.cost >= 1 else f"${self.cost:.3f}"))
        items += _of_the_agent(self.agent) if self.agent else []
        return items + [("quiet", "gateway")] * self.is_attached

    async def read_session(self, link: Link, session: str) -> None:
        def cost(agent: Runtime) -> Decimal:
            lines = agent.require(Ledger).lines(principal="operator", session=session)
            return sum((line.usd for line in lines), Decimal(0))

        self.cost = await link.call(cost)
        self.lacks_key = await link.call(lambda agent: missing_key(agent.config) is not None)
        try:
            self.context = await link.call(lambda agent: agent.context_size(session))
        except PromusError:  # the model cannot be opened, and a turn says why
            self.context = None

    async def read_agent(self, link: Link) -> None:
        if link.config and link.config.identity:  # or this import would hold up the agent's turns
            await asyncio.to_thread(importlib.import_module, "promus_core.wallet")
        with suppress(PromusError):
            self.agent = await link.call(Runtime.status)


def _of_the_agent(agent: Status) -> list[tuple[str, str]]:
    items = [("warning", "paused")] * agent.paused
    if agent.ref is None:
        return [*items, ("quiet", "no token")]
    if agent.balance_wei is None:
        items.append(("warning", "chain offline"))
    elif 0 < agent.balance_wei < _SHOWN_WEI:
        items.append(("warning", f"<{format_amount(_SHOWN_WEI)} ETH"))
    else:
        items.append(
            ("quiet", f"{format_amount(agent.balance_wei // _SHOWN_WEI * _SHOWN_WEI)} ETH")
        )
    if agent.unsynced:
        return [*items, ("warning", f"{agent.unsynced} unsynced")]
    is_behind = agent.chain is not None and agent.chain.behind
    return [*items, ("warning", "behind") if is_behind else ("quiet", "synced")]
