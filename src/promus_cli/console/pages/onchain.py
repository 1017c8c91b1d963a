"""What the onchain plugin adds: the agent's listing, and the Trust page."""

from aiohttp import web

from promus_cli.console.visit import Pages, Visit
from promus_plugin_onchain.discovery import open_directory
from promus_plugin_onchain.listing import Listing
from promus_plugin_onchain.trust import assess_agent

pages = Pages("onchain")


@pages.get("overview/listing")
async def listing(visit: Visit) -> web.Response:
    found = None
    async with Listing(visit.agent) as own, open_directory(own.config) as directory:
        if await own.standing():
            found = await directory.look_up(own.identity.ref)
    return visit.show("parts/listing.html", found=found)


@pages.get("trust")
async def trust(visit: Visit) -> web.Response:
    return visit.show("trust.html")


@pages.get("trust/report")
async def report(visit: Visit) -> web.Response:
    found = await assess_agent(visit.agent.config, visit.field("who"), gate=visit.field("gate"))
    return visit.show("parts/report.html", report=found)
