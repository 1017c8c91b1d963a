"""The wallet's ties to the operator: the brake, the questions and the notices."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import attrs

from promus_core.approvals import ApprovalRequest, Approvals, Effect
from promus_core.chain import format_ether
from promus_core.ledger import Ledger
from promus_core.notices import Notices
from promus_core.origin import Origin
from promus_core.pause import Pause
from promus_core.wallet.actions import Action
from promus_core.wallet.errors import Refused
from promus_core.wallet.gas import low_balance

LOW_BALANCE = "core:low balance"


class PaymentHook(Protocol):
    """Any plugin's service that has this method is one."""

    async def before_payment(self, action: Action) -> None:
        """Runs once it is allowed, and before it is signed. It may keep house, wait, or raise."""


@attrs.frozen
class Oversight:
    ledger: Ledger
    approvals: Approvals
    pause: Pause
    notices: Notices
    hooks: Callable[[], Sequence[PaymentHook]]

    async def ask(
        self,
        origin: Origin,
        lines: Sequence[str],
        facts: Mapping[str, Any],
        reason: str,
        danger: str | None,
    ) -> None:
        """Return only on a yes, which holds for this one action whatever kind of yes it is."""
        request = ApprovalRequest(
            tool=origin.tool or "wallet",
            arguments=facts,
            effect=Effect.SPEND,
            summary="\n".join(lines),
            reason=reason,
            principal=origin.principal,
            session=origin.session,
            danger=danger,
        )
        verdict = await self.approvals.ask(request)
        if not verdict.allowed:
            raise Refused(f"{lines[0]}: not signed, as {reason}; {verdict.reason}.")

    def note_balance(self, balance: int, gas_price: int) -> None:
        if balance >= low_balance(gas_price):
            self.notices.resolve(LOW_BALANCE)
            return
        self.notices.notify(
            LOW_BALANCE,
            f"The agent's wallet is down to {format_ether(balance)}, which pays for few more "
            "syncs. Run `promus topup`.",
        )


def require_running(oversight: Oversight | None, summary: str) -> Oversight:
    if oversight is None:
        raise Refused(f"{summary}: this wallet only syncs. Use the wallet of a Runtime.")
    if oversight.pause.is_on:
        raise Refused(f"{summary}: not signed, as the agent is paused. `promus resume` ends that.")
    return oversight
