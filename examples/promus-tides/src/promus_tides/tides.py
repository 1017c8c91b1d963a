from datetime import UTC, datetime

import attrs

from promus_core import ToolContext, ToolError
from promus_core.clock import Clock

PERIOD = 44_714  # seconds from one high tide to the next, on average; not for navigation


@attrs.frozen
class Settings:
    """Filled from `[plugin.tides]`. Each station has the Unix time of any one high tide."""

    stations: dict[str, int] = attrs.field(factory=dict)


def high_tide_after(known: int, now: float) -> int:
    return known + (int(now - known) // PERIOD + 1) * PERIOD


def as_text(moment: int) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"


async def next_tide(ctx: ToolContext, station: str) -> str:
    """Report the next high tide at a station.

    Args:
        station: The station's name, such as "dover".
    """
    stations = ctx.settings.stations
    if station not in stations:
        raise ToolError(f"There is no station {station!r}. Known ones: {', '.join(stations)}.")
    return as_text(high_tide_after(stations[station], ctx.require(Clock).now()))
