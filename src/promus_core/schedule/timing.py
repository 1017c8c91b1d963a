"""When a schedule is due. Moments are seconds since 1970."""

import math
import re
from datetime import datetime
from difflib import get_close_matches
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import lazy_loader  # type: ignore[import-untyped]
import msgspec

from promus_core.clock import DAY
from promus_core.errors import ConfigError

if TYPE_CHECKING:
    import cronsim
    import tzlocal
else:  # every turn imports this module, and few have a schedule to read
    cronsim, tzlocal = lazy_loader.load("cronsim"), lazy_loader.load("tzlocal")

SHORTEST_INTERVAL_SECONDS = 60

_FORMS = 'Write it like "0 9 * * mon-fri", "every 2h", "in 30m", "17:30" or "2030-05-01 09:00".'
_FARTHEST_SECONDS = 100 * 365 * DAY
_MAX_LENGTH = 256
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
}
_SPAN = re.compile(r"([0-9]*) ?([a-z]+) ?")
_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Timing(msgspec.Struct, frozen=True, kw_only=True):
    """`text` is a cron line, an interval or a date. `moment` is a run of the latter two."""

    kind: Literal["cron", "every", "once"]
    text: str
    zone: str
    moment: int = 0
    seconds: int = 0

    def __post_init__(self) -> None:
        if self.kind == "every" and self.seconds < SHORTEST_INTERVAL_SECONDS:
            raise ConfigError("A schedule runs at most once a minute. Give a longer interval.")

    @classmethod
    def parse(cls, when: str, zone: str | None, now: float) -> Self:
        """`zone` defaults to this machine's, and stays the same on any later host."""
        if len(when) > _MAX_LENGTH:
            raise ConfigError(f"A schedule's time has at most {_MAX_LENGTH} characters. {_FORMS}")
        zone = _zone_name(zone or _local_zone())
        text = " ".join(when.lower().split()).removeprefix("at ")
        word, _, rest = text.partition(" ")
        if word == "every":
            seconds = _seconds(rest)
            return cls(kind="every", text=text, zone=zone, moment=int(now), seconds=seconds)
        text = _NICKNAMES.get(text, text)
        if word != "in" and len(text.split()) == 5:
            if _cron_after(text, zone, now) is None:
                raise ConfigError(f"No day matches {text!r}. Check its day and month.")
            return cls(kind="cron", text=text, zone=zone)
        moment = math.ceil(now + _seconds(rest) if word == "in" else _moment(text, zone, now))
        if not now < moment < now + _FARTHEST_SECONDS:
            problem = "has passed" if moment <= now else "is too far off"
            raise ConfigError(f"That time {problem}: it is {_show(now, zone)} now. Give another.")
        return cls(kind="once", text=_show(moment, zone), zone=zone, moment=moment)

    @property
    def recurs(self) -> bool:
        return self.kind != "once"

    def after(self, moment: float) -> int | None:
        """The first run that is later than `moment`."""
        if self.kind == "cron":
            return _cron_after(self.text, self.zone, moment)
        if self.kind == "every":
            passed = int((moment - self.moment) // self.seconds)
            return self.moment + (passed + 1) * self.seconds
        return self.moment if self.moment > moment else None

    def latest(self, start: float, end: float) -> int | None:
        """The last run after `start` and up to `end`. A year's gap is as quick as a minute's."""
        if (due := self.after(start)) is None or due > end:
            return None
        too_late = int(end)
        while (following := self.after(due)) is not None and following <= end:
            middle = (due + too_late) // 2
            if (later := self.after(middle)) is not None and later <= end:
                due = later
            else:
                due, too_late = following, middle
        return due

    def show(self, moment: float) -> str:
        return _show(moment, self.zone)

    def __str__(self) -> str:
        if self.kind != "cron":
            return self.text if self.recurs else f"once, at {self.text}"
        return f"{self.text} ({cronsim.CronSim(self.text, datetime.min).explain()}, {self.zone})"


def _show(moment: float, zone: str) -> str:
    return f"{datetime.fromtimestamp(moment, ZoneInfo(zone)):%a %Y-%m-%d %H:%M} {zone}"


@lru_cache(maxsize=256)  # an idle agent asks the same again and again
def _cron_after(line: str, zone: str, moment: float) -> int | None:
    try:
        runs = cronsim.CronSim(line, datetime.fromtimestamp(moment, ZoneInfo(zone)))
    except cronsim.CronSimError as error:
        raise ConfigError(f"{line!r} is no cron line: {str(error).lower()}. {_FORMS}") from error
    # In an hour that the clocks repeat, the library's next run may lie in its first passing.
    return next((int(run.timestamp()) for run in runs if run.timestamp() > moment), None)


def _seconds(text: str) -> int:
    spans = _SPAN.findall(text)
    if not spans or _SPAN.sub("", text) or any(unit not in _UNITS for _, unit in spans):
        raise ConfigError(f"{text!r} is no length of time. {_FORMS}")
    seconds = sum(int(count or 1) * _UNITS[unit] for count, unit in spans)
    if not 0 < seconds < _FARTHEST_SECONDS:
        raise ConfigError(f"{text!r} is not between a second and a century. Give another.")
    return seconds


def _moment(text: str, zone: str, now: float) -> float:
    if time_of_day := _TIME_OF_DAY.fullmatch(text):
        return _cron_after(f"{time_of_day[2]} {time_of_day[1]} * * *", zone, now) or now
    try:
        given = datetime.fromisoformat(text.upper())
        return given.replace(tzinfo=given.tzinfo or ZoneInfo(zone)).timestamp()
    except ValueError as error:
        raise ConfigError(f"{text!r} is no time. {_FORMS}") from error


def _local_zone() -> str:
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except ZoneInfoNotFoundError as error:
        raise ConfigError("This machine's time zone is unclear. Name one.") from error


def _zone_name(typed: str) -> str:
    known = _zones()
    if (name := known.get("_".join(typed.lower().split()))) is None:
        nearest = get_close_matches(typed[:60], known.values(), 1, 0.4) or ["Europe/Paris"]
        raise ConfigError(f"{typed!r:.60} is no time zone. Write it like {nearest[0]}.")
    return name


@lru_cache(maxsize=1)
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
