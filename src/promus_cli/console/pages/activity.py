"""The activity log."""

import asyncio

from aiohttp import web

from promus_cli.console.visit import PAGE_SIZE, Pages, Visit
from promus_core.activity_pages import read_activity
from promus_core.history import verify_log

pages = Pages()


@pages.get("activity")
async def activity(visit: Visit) -> web.Response:
    page = await asyncio.to_thread(
        read_activity,
        visit.agent.config,
        event=visit.field("event").strip(),
        words=visit.field("q"),
        before=visit.field("before"),
        limit=PAGE_SIZE,
    )
    return visit.show("activity.html", page=page)


@pages.get("activity/check")
async def check(visit: Visit) -> web.Response:
    return visit.show("parts/log_check.html", check=await verify_log(visit.agent.config))
