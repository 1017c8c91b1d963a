"""Publishes this host's changes, and takes in those of other hosts."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress

import attrs

from promus_core.chain import Chain, Reverted
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.errors import IdentityError, PromusError, StorageError
from promus_core.identity.access import SYNC_LOCK, OpenStore, opened_store, vaults
from promus_core.identity.host_keys import HostKeys, require_keys, wallet_key
from promus_core.identity.replication import Replication, with_replicas
from promus_core.identity.tokens import Token, descends_from, own_ref, position_in, read_token
from promus_core.locks import Locks
from promus_core.notices import Notices
from promus_core.snapshot import (
    Baseline,
    Changes,
    Conflict,
    Difference,
    Draft,
    Progress,
    WorkingCopy,
    baseline_file,
    note_own_store,
    own_store_problem,
)
from promus_core.state import State
from promus_core.storage import BlockStore, CheckedStore, Outage, StoreTarget, digest_of
from promus_core.wallet import Superseded, Wallet

logger = logging.getLogger(__name__)

_ATTEMPTS = 8
_LAG_PAUSES = (0.1, 0.3, 0.6)


@attrs.frozen
class SyncResult:
    """`changed` and `pulled` count memory files, so a sync of only the log has just a `tx`."""

    changed: int
    bytes_uploaded: int
    tx: str | None
    pulled: int = 0
    conflicts: tuple[Conflict, ...] = ()


class Syncer:
    """Any number may exist for one agent: they take turns, across processes too.

    It borrows the chain, the wallet and the store, and closes none of them.
    """

    def __init__(self, config: Config, chain: Chain, wallet: Wallet, store: BlockStore) -> None:
        self._config = config
        self._chain = chain
        self._wallet = wallet
        self._store = CheckedStore(store)
        self._locks = Locks(config.folder.locks)

    async def sync(
        self, *, discard_local: bool = False, progress: Progress | None = None
    ) -> SyncResult:
        """With `discard_local`, memory takes the published state; the log is still published.

        Once the receipt is on record and the lock is free, the replicas get a few seconds.
        """
        async with self.working(progress) as work:
            return await work.sync(discard_local)

    @asynccontextmanager
    async def working(self, progress: Progress | None = None) -> AsyncIterator["SyncWork"]:
        """The steps of a sync, under its lock."""
        config = self._config
        async with with_replicas(config, self._store) as (store, replicas):
            failure = None
            async with self._locks.hold(SYNC_LOCK):
                host = require_keys(config)
                work = SyncWork(config, self._chain, self._wallet, store, host, progress)
                try:
                    yield work
                except BaseException as error:
                    _tell_conflicts(config, work.conflicts)  # no result will carry them
                    if not (work.has_published and isinstance(error, PromusError)):
                        raise
                    failure = error  # such as a file that was left out
            replication = Replication(config, work.base, work.keystore, store, progress)
            await replication.run(replicas, config.sync.replica_seconds)
            if failure:
                raise failure

    async def replicate(self, progress: Progress | None = None) -> None:
        """Bring the replicas up to the last sync, however long it takes. With none, it is free."""
        config = self._config
        async with with_replicas(config, self._store) as (store, replicas):
            if replicas:
                token = await read_token(self._chain, own_ref(config))
                base = await asyncio.to_thread(Baseline.of, config.folder)
                if token.writer == self._wallet.address:
                    await Replication(config, base, token.keystore, store, progress).run(replicas)

    async def is_behind(self) -> bool:
        """Whether there are published heads that a sync would take in. It costs one RPC call."""
        token = await read_token(self._chain, own_ref(self._config))
        return token.is_ahead_of(await asyncio.to_thread(Baseline.of, self._config.folder))


@asynccontextmanager
async def open_syncer(config: Config, open_store: OpenStore) -> AsyncIterator[Syncer]:
    """A `Syncer` with a chain, a wallet and a store of its own."""
    key = wallet_key(config)
    async with open_chain(config) as chain, opened_store(config, open_store) as store:
        with closing(State(config.folder.state_file)) as state:
            yield Syncer(config, chain, Wallet(key, chain, state, config), store)


class SyncWork:
    """The steps of one sync or restore. The caller holds the sync lock."""

    def __init__(
        self,
        config: Config,
        chain: Chain,
        wallet: Wallet,
        store: CheckedStore,
        host: HostKeys,
        progress: Progress | None,
    ) -> None:
        self._folder = config.folder
        self.chain = chain
        self._wallet = wallet
        self._store = store
        self._host = host
        self._ref = host.ref
        self._operator = host.operator
        opened = vaults(host.keys, store, progress)
        self.vaults = {slot: attrs.evolve(vault, adopts=True) for slot, vault in opened.items()}
        self._copy = WorkingCopy(config.folder, self.vaults)
        self.keystore = digest_of(host.keystore)
        self.base = Baseline()
        self.has_published = False
        self.pulled = 0
        self.conflicts: list[Conflict] = []

    async def sync(self, discard_local: bool = False, *, afresh: bool = False) -> SyncResult:
        """With `afresh`, it publishes every file again, as it does to a store that was emptied."""
        await self.recover()
        uploaded = 0
        for attempt in range(_ATTEMPTS):
            token = await self.read_token()
            await self.check_history(token)
            changes = await self.changes()
            if await self.pull(token, changes, discard_local and attempt == 0):
                changes = await self.changes()
            is_changed = any(each.paths for each in changes.values())
            if not await self._is_stored(must_know=is_changed) or afresh:
                draft = await self._copy.upload_everything()
            elif is_changed:
                draft = await self._copy.upload(self.base, changes)
            else:
                return SyncResult(0, uploaded, None, self.pulled, tuple(self.conflicts))
            uploaded += draft.bytes_uploaded
            try:
                tx = None if draft.baseline.heads == token.heads else await self._publish(draft)
            except (Reverted, Superseded) as error:
                await self._copy.abandon()
                # A revert with no reason is a lost race whose block the node no longer replays.
                if isinstance(error, Reverted) and error.name not in ("StaleHeads", None):
                    raise
                continue
            if draft.refused:
                raise IdentityError(
                    f"All is synced except {len(draft.refused)} file(s), such as "
                    f"{draft.refused[0]}. Rename it, or move it out of memory."
                )
            return SyncResult(draft.changed, uploaded, tx, self.pulled, tuple(self.conflicts))
        raise IdentityError(
            f"Other hosts kept publishing {self._ref} first. Nothing is lost: sync again."
        )

    async def recover(self) -> None:
        """Finish a pull that was cut short, and learn how the last transaction ended."""
        self._note(await self._copy.finish_pull())
        self.base = await self._copy.baseline()
        if draft := await self._copy.draft():
            with suppress(Reverted, Superseded):
                if receipt := await self._wallet.resume(_intent(draft)):
                    self.base = await self._copy.confirm(draft, position_in(receipt, self._ref))
            await self._copy.abandon()

    async def read_token(self) -> Token:
        token = await read_token(self.chain, self._ref)
        for pause in _LAG_PAUSES:
            if token.position.version < self.base.position.version:
                await asyncio.sleep(pause)  # behind a balancer, the next node may be up to date
                token = await read_token(self.chain, self._ref)
        if token.writer is None or token.owner != self._operator:
            unclaimed = " and is unclaimed" if token.writer is None else ""
            raise IdentityError(
                f"{self._ref} was transferred to {token.owner}{unclaimed}, so nothing was synced. "
                f"If that is you, run `promus restore {self._ref}`; if not, offer any handover "
                "that is still due, and end with `promus handover finish`."
            )
        if token.writer != self._wallet.address:
            raise IdentityError(
                f"{self._ref} now has other keys than this host, so nothing was synced. "
                f"If it is still yours, run `promus restore {self._ref}`."
            )
        if token.position.version < self.base.position.version:
            raise IdentityError(
                f"{self.chain.network.name} serves version {token.position.version} of the agent, "
                f"older than the {self.base.position.version} that this host has seen. Use another "
                f"RPC; or, if the chain was rolled back, delete {baseline_file(self._folder)}."
            )
        self.keystore = token.keystore
        return token

    async def check_history(self, token: Token) -> None:
        if not await descends_from(self.chain, token, self.base):
            self.base = Baseline()  # or our own last sync would look like another host's undoing
        elif self.base.heads == token.heads and self.base.position != token.position:
            self.base = await self._copy.confirm(self.base, token.position)

    async def changes(self) -> dict[str, Changes]:
        return await self._copy.changes(self.base)

    async def pull(self, token: Token, changes: dict[str, Changes], discard_local: bool) -> bool:
        """Says whether there was anything to do."""
        to_fetch = any(each.lost or (discard_local and each.paths) for each in changes.values())
        if token.heads == self.base.heads and not to_fetch:
            return False
        try:
            pulled = await self._copy.pull(
                self.base, changes, token.heads, token.position, discard_local=discard_local
            )
        except StorageError as error:
            if isinstance(error, Outage) or isinstance(error.__cause__, OSError):
                raise
            way_out = "If the newest version is beyond saving: `promus memory rollback --as-owner`."
            raise type(error)(f"{error} {way_out}") from error
        earlier, self.base = self.base, pulled.baseline
        self.pulled += pulled.files
        self._note(pulled.conflicts)
        try:
            await self._stock(earlier)
        except StorageError as error:
            note_own_store(self._folder, str(error))  # the files are here; the next sync retries
        return True

    async def revert(self, undone: Mapping[str, Sequence[Difference]]) -> None:
        self._note(await self._copy.revert(self.base, undone))

    async def _is_stored(self, *, must_know: bool) -> bool:
        """A new or emptied store needs everything, since a change alone could not be restored."""
        try:
            return await self._stock()
        except StorageError:
            if must_know:
                raise
            return True

    async def _stock(self, earlier: Baseline | None = None) -> bool:
        """See that the own store keeps all of the base, copying from the others what it lacks.

        False if that failed. It raises only if the own store gives no answer.
        """
        own, keystore = StoreTarget(self._store.own), digest_of(self._host.keystore)
        tops = {keystore, self.keystore, *self.base.roots}
        there = await own.held(tops.union(earlier.roots if earlier else ()))
        problem, is_doubted = None, own_store_problem(self._folder) is not None
        if keystore not in there:
            await self._store.put({keystore: self._host.keystore})
        try:
            if is_doubted or not there.issuperset(self.base.roots):
                has_earlier = earlier and not is_doubted and there.issuperset(earlier.roots)
                beyond = earlier if has_earlier else None
                blocks = await asyncio.to_thread(self.base.blocks, beyond)
                await own.fill(blocks, self._store, lambda _held: None)
        except StorageError as error:
            problem = str(error)
        with suppress(StorageError):  # a new snapshot would not bring it back, and `verify` tells
            await own.fill(list({self.keystore} - there), self._store, lambda _held: None)
        note_own_store(self._folder, problem)
        return problem is None

    async def _publish(self, draft: Draft) -> str:
        old, new = self.base.heads, draft.baseline.heads
        call = self._ref.nft.call(
            "advanceHeads", self._ref.token, old["agent"], old["user"], new["agent"], new["user"]
        )
        receipt = await self._wallet.housekeep(call, _intent(draft.baseline))
        self.base = await self._copy.confirm(draft.baseline, position_in(receipt, self._ref))
        self.has_published = True
        note_own_store(self._folder, None)
        return receipt.hash

    def _note(self, conflicts: tuple[Conflict, ...]) -> None:
        self.conflicts += conflicts
        for conflict in conflicts:
            logger.info("Two hosts changed %r; this one's is in %r", conflict.path, conflict.copy)


def _tell_conflicts(config: Config, conflicts: Sequence[Conflict]) -> None:
    if conflicts:
        with closing(State(config.folder.state_file)) as state:
            for conflict in conflicts:
                Notices(state, Clock()).notify_once(str(conflict))


def _intent(draft: Baseline) -> str:
    return f"sync:{draft.heads['agent'].hex()}:{draft.heads['user'].hex()}"
