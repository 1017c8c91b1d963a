"""Allowances, the ledger and the brake."""

import asyncio
from collections.abc import Iterable

from aiohttp import web

from promus_cli.console.visit import PAGE_SIZE, Pages, Slice, Visit
from promus_core import ConfigError
from promus_core.amounts import parse_amount
from promus_core.clock import Clock
from promus_core.daily import by_day
from promus_core.ledger import Ledger, Line, to_csv
from promus_core.pause import Pause

_PERIODS = (7, 30, 90, 365)

pages = Pages()


@pages.get("money")
async def money(visit: Visit) -> web.Response:
    lines, start = (await _lines(visit))[::-1], visit.number("start")
    return visit.show(
        "money.html",
        lines=Slice(lines[start : start + PAGE_SIZE], start, len(lines)),
        days=_days(visit),
        periods=_PERIODS,
        paused=visit.agent.require(Pause).is_on,
    )


@pages.get("money/ledger.csv")
async def download(visit: Visit) -> web.Response:
    text = await asyncio.to_thread(to_csv, await _lines(visit))
    headers = {"Content-Disposition": 'attachment; filename="ledger.csv"'}
    return web.Response(text=text, content_type="text/csv", headers=headers)


@pages.get("money/allowances")
async def allowances(visit: Visit) -> web.Response:
    limits = await visit.agent.wallet.limits()
    rooms = [
        (room, parse_amount(room.allowance.limits[room.period], room.asset.decimals))
        for room in limits.allowances
    ]
    return visit.show("parts/allowances.html", limits=limits, rooms=rooms)


@pages.get("money/costs")
async def costs(visit: Visit) -> web.Response:
    return await show_plot(visit, None)


@pages.post("money/pause")
async def pause(visit: Visit) -> web.Response:
    visit.agent.pause()
    return visit.done("Paused.", visit.url("money"))


@pages.post("money/resume")
async def resume(visit: Visit) -> web.Response:
    visit.agent.resume()
    return visit.done("Resumed.", visit.url("money"))


async def show_plot(
    visit: Visit, income: Iterable[tuple[float, int]] | None, unplotted: Iterable[str] = ()
) -> web.Response:
    """`income` is None for an agent that takes no jobs. `unplotted` is income in tokens."""
    today = visit.agent.require(Clock).today()
    totals = by_day(await _lines(visit), income or (), today=today, days=_days(visit))
    return visit.show(
        "parts/plot.html", totals=totals, has_income=income is not None, unplotted=list(unplotted)
    )


def first_day(visit: Visit) -> int:
    return visit.agent.require(Clock).today() - _days(visit) + 1


def _days(visit: Visit) -> int:
    if (days := visit.number("days", 30)) not in _PERIODS:
        raise ConfigError(f"Choose a period of {', '.join(map(str, _PERIODS))} days.")
    return days


async def _lines(visit: Visit) -> list[Line]:
    return await asyncio.to_thread(visit.agent.require(Ledger).lines, days=_days(visit))
