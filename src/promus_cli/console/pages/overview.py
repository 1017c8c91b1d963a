"""Where an agent stands."""

from aiohttp import web

from promus_cli.console.visit import Pages, Visit
from promus_core.events import Health
from promus_core.gateway import GatewayFolder

pages = Pages()


@pages.get("overview")
async def overview(visit: Visit) -> web.Response:
    return visit.show(
        "overview.html",
        listeners=visit.agent.require(Health).listeners(),
        has_gateway=GatewayFolder(visit.agent.config).is_running,
    )


@pages.get("overview/status")
async def status(visit: Visit) -> web.Response:
    return visit.show("parts/status.html", status=await visit.agent.status())


@pages.post("sync")
async def sync(visit: Visit) -> web.Response:
    result = await visit.agent.sync()
    return visit.done("Synced." if result.tx or result.pulled else "There was nothing to sync.")
