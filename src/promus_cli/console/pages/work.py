"""Approvals and the chat."""

from aiohttp import web

from promus_cli.console.visit import Pages, Visit
from promus_core import ConfigError, Decision
from promus_core.desk import ApprovalDesk

_ANSWERS: dict[str, bool | Decision] = {
    "yes": True,
    "session": Decision.SESSION,
    "always": Decision.ALWAYS,
    "deny": Decision.DENY,
}
_DEFAULT_SESSION = "console"
_MESSAGES_SHOWN = 60

pages = Pages()


@pages.get("work")
async def work(visit: Visit) -> web.Response:
    names = [each.name for each in visit.agent.sessions.list()]
    return visit.show("work.html", session=_session(visit), sessions=names[:50])


@pages.get("work/approvals")
async def approvals(visit: Visit) -> web.Response:
    return visit.show("parts/approvals.html", waiting=visit.agent.require(ApprovalDesk).pending())


@pages.get("work/count")
async def count(visit: Visit) -> web.Response:
    return visit.show("parts/count.html", count=len(visit.agent.require(ApprovalDesk).pending()))


@pages.post("work/approvals")
async def settle(visit: Visit) -> web.Response:
    desk, request = visit.agent.require(ApprovalDesk), visit.field("id")
    if (answer := _ANSWERS.get(visit.field("answer"))) is None:
        raise ConfigError(f"Answer with one of: {', '.join(_ANSWERS)}.")
    if not desk.settle(request, answer):
        return visit.done(f"That call had already ended: {desk.outcome(request) or 'unknown'}.")
    return visit.done("Denied." if answer is Decision.DENY else "Approved.")


@pages.get("work/chat")
async def chat(visit: Visit) -> web.Response:
    sessions, session = visit.agent.sessions, _session(visit)
    is_known = any(each.name == session for each in sessions.list())
    return visit.show(
        "parts/chat.html",
        lines=sessions.transcript(session, last=_MESSAGES_SHOWN) if is_known else [],
        turn=visit.site.turns.get((visit.agent.config.name, session)),
        session=session,
    )


@pages.post("work/chat")
async def say(visit: Visit) -> web.Response:
    if not (text := visit.field("text").strip()):
        raise ConfigError("The message is empty. Write something first.")
    visit.site.start_turn(visit.agent.config, _session(visit), text)
    return visit.done()


@pages.post("work/stop")
async def stop(visit: Visit) -> web.Response:
    if turn := visit.site.turns.get((visit.agent.config.name, _session(visit))):
        turn.stop()
    return visit.done()


def _session(visit: Visit) -> str:
    return visit.field("session").strip() or _DEFAULT_SESSION
