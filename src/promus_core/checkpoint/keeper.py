"""Copies an agent's state into this host's checkpoint, and another host's checkpoint into it."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum

import attrs
import msgspec
from msgspec.structs import replace

from promus_core.checkpoint import rows
from promus_core.checkpoint.day_log import DayLog
from promus_core.checkpoint.files import Checkpoint, HostState, Portable, write_checkpoint
from promus_core.clock import DAY, Clock
from promus_core.config import read_toml_text
from promus_core.errors import ConfigError, StorageError
from promus_core.events import EventQueue
from promus_core.events.queue import KEYS_KEPT_SECONDS
from promus_core.home import AgentFolder
from promus_core.ledger import UNKNOWN_SPENDING, Kind, Ledger, Outcome, Record
from promus_core.locks import Locks
from promus_core.state import State

_PORTABLE = "portable:"
_LONGEST_PERIOD_DAYS = 31
_FEES_THAT_MAY_WAIT = 16


class News(IntEnum):
    """How much a new checkpoint would say."""

    NONE = 0
    """Nothing, or only the fees of a few syncs."""
    MINOR = 1
    """Cursors, or many such fees. A sync causes both, so they may join one but never cause one."""
    DUE = 2


class _Last(msgspec.Struct, frozen=True):
    """The last checkpoint written or adopted. The logs hold all days before `day` but the open."""

    checkpoint: Checkpoint = Checkpoint()
    day: int = 0
    open_days: list[int] = []


@attrs.frozen
class _Draft:
    checkpoint: Checkpoint
    ledger: dict[int, list[bytes]]
    seen: dict[int, list[bytes]]
    open_days: list[int]
    news: News


class Keeper:
    """Its methods block on the disk, and take turns across threads and processes."""

    def __init__(self, folder: AgentFolder, state: State, clock: Clock) -> None:
        EventQueue(state, clock)  # creates the table of seen keys
        self._folder = folder
        self._state = state
        self._clock = clock
        self._ledger = Ledger(state, clock)

    def write(self, least: News = News.NONE, *, settings: str | None = None) -> News:
        """Write this host's checkpoint if it has at least that much news. Says how much it had.

        `settings` stands in for a `config.toml` that is not there yet.
        """
        with self._turn():
            ledger, seen = self._log("ledger"), self._log("seen")
            draft = self._draft(ledger, seen, settings)
            if draft.news >= least:
                for log, by_day in ((ledger, draft.ledger), (seen, draft.seen)):
                    for day, missing in by_day.items():
                        log.append(day, missing)
                seen.drop_before(self._oldest_seen_day())
                write_checkpoint(self._folder, self._state.host_id, draft.checkpoint)
                # A day early, for whatever was being recorded at midnight.
                self._save(_Last(draft.checkpoint, self._clock.today() - 1, draft.open_days))
            return draft.news

    def adopt(self, theirs: Checkpoint) -> None:
        """Take another host's cursors, pause and portable state. Changes made here since stay."""
        with self._turn(), self._state.transaction(durable=True):
            last = self._last()
            ours = self._capture(last.checkpoint, None).portable
            for plugin, portable in theirs.portable.items():
                ours[plugin] = ours.get(plugin, Portable()).merged(portable)
                store = self._state.store(_PORTABLE + plugin)
                store.clear()
                for key, value in ours[plugin].values.items():
                    store.set(key, value)
            for listener, cursor in theirs.state.cursors.items():
                self._state.store("cursors").set(listener, cursor)
            if theirs.state.paused:  # never the reverse: only the operator ends a pause
                self._state.store("pause").set("on", True)
            for day in set(theirs.state.unknown_spending):
                if self._clock.today() - _LONGEST_PERIOD_DAYS <= day <= self._clock.today() + 1:
                    self._ledger.transactions.add_spent(UNKNOWN_SPENDING, day, 1)
            self._save(replace(last, checkpoint=self._capture(Checkpoint(portable=ours), None)))

    def take_in_logs(self) -> None:
        """Add every host's ledger and seen keys to this one's."""
        with self._turn():
            ledger, seen = self._log("ledger"), self._log("seen")
            for day in ledger.days():
                rows.take_in_ledger_rows(self._ledger, day, list(ledger.rows(day)))
            for day in seen.days():
                if day >= self._oldest_seen_day():
                    rows.take_in_seen_rows(self._state, seen.rows(day))

    def last(self) -> Checkpoint:
        return self._last().checkpoint

    def _draft(self, ledger: DayLog, seen: DayLog, settings: str | None) -> _Draft:
        last = self._last()
        checkpoint = self._capture(last.checkpoint, settings)
        new_rows, open_days = {}, []
        entries: list[Record | None] = []
        for day in self._ledger.days():
            if day >= last.day or day in last.open_days:
                found = rows.ledger_rows(self._ledger, day)
                new_rows[day] = ledger.missing(day, found)
                entries += [found[row] for row in new_rows[day]]
                if any(each and each.outcome is Outcome.PENDING for each in found.values()):
                    open_days.append(day)
        recent = rows.seen_rows(self._state, max(last.day, self._oldest_seen_day()))
        new_keys = {day: seen.missing(day, keys) for day, keys in recent.items()}

        only_fees = all(each and each.kind is Kind.SYNC for each in entries)
        if _gist(checkpoint) != _gist(last.checkpoint) or any(new_keys.values()) or not only_fees:
            news = News.DUE
        else:
            have_moved = checkpoint.state.cursors != last.checkpoint.state.cursors
            news = News.MINOR if have_moved or len(entries) > _FEES_THAT_MAY_WAIT else News.NONE
        return _Draft(checkpoint, new_rows, new_keys, open_days, news)

    def _capture(self, last: Checkpoint, settings: str | None) -> Checkpoint:
        state, today = self._state, self._clock.today()
        sql = "SELECT DISTINCT namespace FROM store WHERE namespace GLOB ?"
        stored = state.execute(sql, (f"{_PORTABLE}*",))
        plugins = {name.removeprefix(_PORTABLE) for (name,) in stored} | last.portable.keys()
        portable = {
            name: last.portable.get(name, Portable()).updated(state.store(_PORTABLE + name).items())
            for name in sorted(plugins)
        }
        days = range(today - _LONGEST_PERIOD_DAYS, today + 2)
        spent = self._ledger.transactions.spent
        host_state = HostState(
            written_at=round(self._clock.now(), 3),
            paused=bool(state.store("pause").get("on")),
            cursors=state.store("cursors").items(),
            unknown_spending=[day for day in days if spent(UNKNOWN_SPENDING, day, day)],
        )
        return Checkpoint(host_state, settings or self._settings() or last.settings, portable)

    def _settings(self) -> str | None:
        """A file that is missing, or broken in the middle of an edit, replaces no good one."""
        with suppress(ConfigError, tomllib.TOMLDecodeError):
            tomllib.loads(text := read_toml_text(self._folder.config_file))
            return text
        return None

    def _oldest_seen_day(self) -> int:
        return self._clock.today() - KEYS_KEPT_SECONDS // DAY

    def _log(self, kind: str) -> DayLog:
        return DayLog(self._folder, self._state.host_id, kind)

    def _last(self) -> _Last:
        return msgspec.convert(self._state.store("checkpoint").get("last", {}), _Last)

    def _save(self, last: _Last) -> None:
        self._state.store("checkpoint").set("last", last)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            with Locks(self._folder.locks).hold_blocking("checkpoint"):
                yield
        except OSError as error:
            raise StorageError(
                f"Cannot use {self._folder.checkpoint}: {error.strerror}. "
                "Check the disk's free space and the permissions."
            ) from error


def _gist(checkpoint: Checkpoint) -> object:
    """What is worth a transaction. A mint adds `identity`, which a restore reads from the chain."""
    settings = tomllib.loads(checkpoint.settings) | {"identity": None}
    state = checkpoint.state
    return settings, checkpoint.portable, state.paused, state.unknown_spending, set(state.cursors)
