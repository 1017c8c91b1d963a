"""Copies the last sync to each replica. No failure here is a sync's failure."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, closing

from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.errors import StorageError
from promus_core.home import AgentFolder
from promus_core.locks import Locks
from promus_core.notices import Notices
from promus_core.snapshot import Baseline, CopyRecord, Progress
from promus_core.state import State
from promus_core.storage import CheckedStore, Target, digest_of, open_replicas

_REST_SECONDS = 300  # after a replica gave no answer, so that it does not hold up every sync
_LONGEST_LAG_SECONDS = 3600


@asynccontextmanager
async def with_replicas(
    config: Config, store: CheckedStore
) -> AsyncIterator[tuple[CheckedStore, dict[str, Target]]]:
    """The replicas, and a store that reads from them what `store` lacks."""
    async with open_replicas(config, store.own) as replicas:
        readers = [replica.reader for replica in replicas.values() if replica.reader]
        yield store.with_fallbacks(*readers), replicas


class Replication:
    """One attempt to bring every replica up to `base`, and to the token's `keystore`."""

    def __init__(
        self,
        config: Config,
        base: Baseline,
        keystore: bytes,
        source: CheckedStore,
        progress: Progress | None = None,
    ) -> None:
        self._folder = config.folder
        self._base = base
        self._keystore = keystore
        self._tops = frozenset({keystore, *base.roots})
        self._source = source
        self._progress = progress
        self._clock = Clock()

    async def run(self, replicas: dict[str, Target], seconds: float | None = None) -> None:
        """What is copied within `seconds` stays copied, and the next attempt goes on from there."""
        if self._base.roots:
            await asyncio.gather(*(self._serve(*each, seconds) for each in replicas.items()))

    async def _serve(self, name: str, replica: Target, seconds: float | None) -> None:
        lock = Locks(self._folder.locks).hold(f"replica-{digest_of(name.encode()).hex()[:16]}")
        deadline = None if seconds is None else asyncio.get_running_loop().time() + seconds
        try:
            async with asyncio.timeout_at(deadline) as queueing, lock:
                queueing.reschedule(None)
                record = await asyncio.to_thread(CopyRecord.of, self._folder, name)
                if self._is_due(record):
                    await self._attempt(replica, record, deadline)
                    await asyncio.to_thread(keep_record, self._folder, name, replica, record)
        except TimeoutError:
            pass  # another task is copying to it

    def _is_due(self, record: CopyRecord) -> bool:
        if record.stalled_at and 0 <= self._clock.now() - record.stalled_at < _REST_SECONDS:
            return False
        return record.tops != self._tops or record.problem is not None

    async def _attempt(self, replica: Target, record: CopyRecord, deadline: float | None) -> None:
        now, has_answered = self._clock.now(), False
        record.problem = record.stalled_at = None
        record.behind_since = record.behind_since or now
        try:
            async with asyncio.timeout_at(deadline):
                there = await replica.held(record.tops | self._tops)
                has_answered = True
                if not record.tops <= there:  # it was emptied, or pruned by another host
                    record.forget()
                if await self._fill(replica, record, wait=deadline is None):
                    record.mark_whole(self._base.position.version, self._tops)
        except TimeoutError:
            if not has_answered:
                record.stalled_at, record.problem = now, "It gave no answer in time."
        except StorageError as error:
            record.problem = str(error)
        if record.behind_since and now - record.behind_since > _LONGEST_LAG_SECONDS:
            record.problem = record.problem or "It has lagged for an hour. Run `promus verify`."

    async def _fill(self, replica: Target, record: CopyRecord, wait: bool) -> bool:
        needed = [self._keystore, *await asyncio.to_thread(self._base.blocks)]
        record.held.intersection_update(needed)

        def note(digests: Collection[bytes]) -> None:
            record.held.update(digests)
            if self._progress:
                self._progress(f"Copying to {replica.location}", len(record.held), len(needed))

        missing = [digest for digest in needed if digest not in record.held]
        await replica.fill(missing, self._source, note, wait=wait)
        return record.held.issuperset(needed)


def keep_record(folder: AgentFolder, name: str, replica: Target, record: CopyRecord) -> None:
    """Save it, and tell the operator once of a problem, for as long as that lasts."""
    record.save(folder, name)
    with closing(State(folder.state_file)) as state:
        notices, condition = Notices(state, Clock()), f"core:replica {replica.location}"
        if record.problem:
            message = f"The replica at {replica.location} is behind. {record.problem}"
            notices.notify(condition, message)
        elif record.behind_since is None:
            notices.resolve(condition)
