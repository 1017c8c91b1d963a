from promus_core import OPERATOR, Incoming, ListenerContext
from promus_core.clock import Clock
from promus_tides.tides import as_text, high_tide_after


class TideWatch:
    """Wakes the agent in the hour before each high tide, and passes its answer on."""

    name = "watch"

    async def listen(self, ctx: ListenerContext) -> None:
        while True:
            now = ctx.require(Clock).now()
            for station, known in ctx.settings.stations.items():
                if (tide := high_tide_after(known, now)) - now <= 3600:
                    # The key makes it once for each tide, however often this runs or restarts.
                    text = f"High tide at {station} is at {as_text(tide)}. Anything to prepare?"
                    ctx.submit(text, principal=OPERATOR, key=f"{station} {tide}")
            await ctx.sleep(60)

    async def reply(self, ctx: ListenerContext, event: Incoming, text: str) -> None:
        ctx.notify(text, condition=event.key)
