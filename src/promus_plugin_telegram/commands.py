"""The bot's own commands. None needs the model, and none waits behind a turn."""

from promus_core import OPERATOR, ListenerContext, Principal
from promus_core.desk import ApprovalDesk
from promus_core.events import Health
from promus_core.ledger import Ledger
from promus_core.notices import Notices
from promus_core.pause import Pause
from promus_core.schedule import Schedules
from promus_plugin_telegram.records import Records, session_of

MENU = {
    "new": "Stop, and begin a new conversation",
    "stop": "Stop the reply that is under way",
    "status": "Show how the agent is doing",
    "pause": "Stop all spending and unattended turns (operator)",
    "resume": "End a pause (operator)",
    "help": "Show these commands",
}
_NOTICES_SHOWN = 5


def command_in(text: str) -> str | None:
    """Any other word after a slash is for the model, as a path would be."""
    word = text.lower().split(maxsplit=1)[0].partition("@")[0] if text.startswith("/") else ""
    return word[1:] if word[1:] in (*MENU, "start") else None


def obey(ctx: ListenerContext, command: str, chat: int, principal: Principal) -> str:
    """Carry out a command, and give the answer."""
    match command:
        case "new" | "stop":
            stopped = _stop(ctx, chat, principal, start_over=command == "new")
            told = f"Stopped {stopped} unanswered message(s)." if stopped else ""
            if command == "new":
                return f"{told} This is a new conversation.".strip()
            return told or "Nothing was under way."
        case "status":
            return "\n".join(_status(ctx, chat, principal))
        case "pause" | "resume" if principal != OPERATOR:
            return "Only the operator can do that."
        case "pause":
            ctx.require(Pause).switch(on=True)
            return "Paused. Nothing is spent, and messages and schedules wait, until /resume."
        case "resume":
            ctx.require(Pause).switch(on=False)
            return "Resumed."
    menu = (f"/{name}: {meaning}" for name, meaning in MENU.items())
    return "\n".join([f"I am {ctx.config.name}. Send me text, photos or documents.", *menu])


def unanswered(ctx: ListenerContext, chat: int, principal: Principal) -> int:
    letters = ctx.require(Records).letters(chat)
    return ctx.unanswered(principal, session_of(chat)) + sum(bool(x.principal) for x in letters)


def _stop(ctx: ListenerContext, chat: int, principal: Principal, *, start_over: bool) -> int:
    records = ctx.require(Records)
    unqueued = sum(records.discard(chat, each) for each in records.letters(chat) if each.principal)
    return unqueued + ctx.stop(principal, session_of(chat), start_over=start_over)


def _status(ctx: ListenerContext, chat: int, principal: Principal) -> list[str]:
    lines = [
        f"{ctx.config.name} is {'paused' if ctx.require(Pause).is_on else 'running'}.",
        f"Unanswered in this chat: {unanswered(ctx, chat, principal)}",
    ]
    if principal != OPERATOR:
        return lines
    schedules = ctx.require(Schedules).all()
    unhealthy = (each for each in ctx.require(Health).listeners() if not each.healthy)
    return [
        *lines,
        f"Approvals waiting: {len(ctx.require(ApprovalDesk).pending())}",
        f"Schedules: {len(schedules)}, {sum(bool(each.stopped) for each in schedules)} stopped",
        f"Model cost today: ${ctx.require(Ledger).model_spending_today().usd:.2f}",
        *(f"Unhealthy: {each.listener}: {each.problem}" for each in unhealthy),
        *(f"Notice: {each.message}" for each in ctx.require(Notices).open()[-_NOTICES_SHOWN:]),
    ]
