"""The `cron.*` tools. Each principal sees only their own schedules."""

from collections.abc import Mapping
from typing import Any

from promus_core.approvals import Effect
from promus_core.principals import OPERATOR
from promus_core.schedule.book import Schedules, ScheduleStatus
from promus_core.schedule.channels import Channels
from promus_core.schedule.values import ANYWHERE, Schedule
from promus_core.tools import Access, ToolContext, ToolRegistry


def register_schedule_tools(tools: ToolRegistry) -> None:
    tools.add(add, name="cron.add", effect=Effect.WRITE, access=_assess_add)
    tools.add(list_own, name="cron.list", effect=Effect.READ)
    tools.add(remove, name="cron.remove", effect=Effect.WRITE, access=_assess_remove)


async def add(ctx: ToolContext, when: str, prompt: str, zone: str = "", max_usd: str = "") -> str:
    """Run a prompt later, in a new session that knows nothing of this one. The user gets the reply.

    Args:
        when: A cron line, "every 2h", "in 30m" or "2030-05-01 09:00".
        zone: Like "Europe/Paris".
    """
    book = ctx.require(Schedules)
    added = _describe(book.add(_draft(ctx, when, prompt, zone, max_usd)))
    if not book.run_here:
        return f"{added}\nIt will not run until this host is made the active one."
    return f"{added}\nIt runs while the gateway does."


async def list_own(ctx: ToolContext) -> str:
    """List schedules."""
    own = ctx.require(Schedules).list(ctx.principal)
    return "\n".join(f"{_describe(each)} {each.schedule.prompt}" for each in own) or "None."


async def remove(ctx: ToolContext, name: str) -> str:
    """Remove a schedule."""
    ctx.require(Schedules).remove(name, ctx.principal)
    return f"Removed {name}."


def _draft(ctx: ToolContext, when: str, prompt: str, zone: str, max_usd: str) -> Schedule:
    # A visitor's schedule is tied to their channel, so that it ends with their admission.
    channels = () if ctx.principal == OPERATOR else ctx.require(Channels).reaching(ctx.principal)
    return ctx.require(Schedules).draft(
        when,
        prompt,
        zone=zone or None,
        max_usd=max_usd or None,
        to=next(iter(channels), ANYWHERE),
        tools=ctx.tools,
        principal=ctx.principal,
    )


def _assess_add(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    schedule = _draft(ctx, **arguments)
    terms = f"as {schedule.creator}, for up to {schedule.max_usd} USD a run"
    return Access(
        ask="it will run with nobody watching",
        summary=f"Schedule {schedule.timing}, {terms}:\n{schedule.prompt}",
    )


def _assess_remove(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    """Text that the model has read must not be able to silence the operator's watch."""
    schedule = ctx.require(Schedules).get(arguments["name"], ctx.principal).schedule
    if ctx.principal != OPERATOR:
        return Access(own=True)
    return Access(
        ask="it ends one of your schedules",
        summary=f"Remove {schedule.name}, {schedule.timing}:\n{schedule.prompt}",
    )


def _describe(status: ScheduleStatus) -> str:
    schedule, due = status.schedule, status.next_due
    if schedule.stopped:
        return f"{schedule.name}: {schedule.timing}; stopped."
    coming = f"; next {schedule.timing.show(due)}" if due and schedule.timing.recurs else ""
    return f"{schedule.name}: {schedule.timing}{coming}."
