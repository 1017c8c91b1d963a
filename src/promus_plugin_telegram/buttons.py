"""Approvals as inline buttons. Each names one call, and counts only if the operator presses it."""

from telegram import InlineKeyboardButton, InlineKeyboardMarkup

from promus_core import OPERATOR, ApprovalRequest, Decision, PluginContext
from promus_core.desk import ApprovalDesk, Outcome, PendingApproval
from promus_core.unseen import spelled_out
from promus_plugin_telegram.outbox import Outbox
from promus_plugin_telegram.records import Records
from promus_plugin_telegram.styled import Styled

MAX_SHOWN_CHARACTERS = 12_000

_ANSWERS: dict[str, bool | Decision] = {
    "Allow": True,
    "Deny": Decision.DENY,
    "For this session": Decision.SESSION,
    "Always": Decision.ALWAYS,
}


class Buttons:
    def __init__(self, ctx: PluginContext, outbox: Outbox) -> None:
        self._desk = ctx.require(ApprovalDesk)
        self._records = ctx.require(Records)
        self._outbox = outbox

    async def offer(self, pending: PendingApproval) -> None:
        buttons = [
            InlineKeyboardButton(label, callback_data=f"{pending.id}:{label}")
            for label in _choices(pending.request)
        ]
        keyboard = InlineKeyboardMarkup([row for row in (buttons[:2], buttons[2:]) if row])
        await self._outbox.show_to(OPERATOR, _key(pending.id), _card(pending.request), keyboard)

    async def close(self, request_id: str, outcome: Outcome) -> None:
        label = InlineKeyboardButton(outcome.capitalize(), callback_data=request_id)
        for chat in self._records.chats_of(OPERATOR):
            await self._outbox.replace_buttons(
                chat, _key(request_id), InlineKeyboardMarkup([[label]])
            )

    def press(self, user: int, data: str) -> str:
        """What to tell whoever pressed. A client can send any `data`, whatever it was shown."""
        if self._records.principal(user) != OPERATOR:
            return "Only the operator can answer this."
        request_id, _, label = data.partition(":")
        offered = (_choices(p.request) for p in self._desk.pending() if p.id == request_id)
        if label in next(offered, ()) and self._desk.settle(request_id, _ANSWERS[label]):
            return "Denied." if label == "Deny" else "Allowed."
        return f"This request has ended: {self._desk.outcome(request_id) or 'nothing was changed'}."


def _key(request_id: str) -> str:
    return f"approval {request_id}"


def _choices(request: ApprovalRequest) -> list[str]:
    if len(request.summary) > MAX_SHOWN_CHARACTERS:  # nobody should allow what they were not shown
        return ["Deny"]
    return list(_ANSWERS) if request.covers else ["Allow", "Deny"]


def _card(request: ApprovalRequest) -> Styled:
    """The model's text is in a box of its own, so it cannot pass for the question."""
    lines = [f"Why you are asked: {request.reason.rstrip('.')}."]
    if request.principal != OPERATOR:
        lines.append(f"It is for {request.principal.key}, not for you.")
    if request.danger:
        lines.append(f"Dangerous: {request.danger}")
    if "Allow" not in _choices(request):
        lines.append("It is too long to show whole. To allow it, run: promus approvals")
    elif request.covers:
        lines.append(f"Session and always cover {request.covers}.")
    summary = spelled_out(request.summary[:MAX_SHOWN_CHARACTERS])
    return (
        Styled.whole(f"Allow {_one_line(request.tool)}?\n", "bold")
        + Styled.whole(summary or "-", "pre")
        + Styled("".join(f"\n{_one_line(line)}" for line in lines))
    )


def _one_line(text: str) -> str:
    return " ".join(spelled_out(text).split())
