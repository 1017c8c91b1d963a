"""What the comms plugin adds: messages, jobs, and income."""

from aiohttp import web

from promus_cli.console.pages.money import first_day, show_plot
from promus_cli.console.visit import Pages, Visit
from promus_core.chain import ETH
from promus_core.clock import DAY, Clock
from promus_plugin_comms import Comms

_LISTED = 20

pages = Pages("comms")


@pages.get("work/messages")
async def messages(visit: Visit) -> web.Response:
    listing = await visit.agent.require(Comms).messages.list(limit=_LISTED)
    return visit.show("parts/messages.html", listing=listing)


@pages.get("work/jobs")
async def jobs(visit: Visit) -> web.Response:
    found = await visit.agent.require(Comms).market.jobs(limit=_LISTED)
    return visit.show("parts/jobs.html", jobs=found, now=visit.agent.require(Clock).now())


@pages.get("money/income")
async def income(visit: Visit) -> web.Response:
    accounts = await visit.agent.require(Comms).market.accounts()
    since = first_day(visit) * DAY
    earned = [each for each in accounts if each.revenue and each.job.deadline >= since]
    return await show_plot(
        visit,
        [(each.job.deadline, each.revenue) for each in earned if each.job.asset == ETH],
        [each.job.asset.format(each.revenue) for each in earned if each.job.asset != ETH],
    )
