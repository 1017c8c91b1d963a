"""Publishes this host's changes, and takes in those of other hosts."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import attrs

from promus_core.chain import Chain, Reverted
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.errors import IdentityError
from promus_core.identity.access import SYNC_LOCK, OpenStore, opened_store, vaults
from promus_core.identity.host_keys import HostKeys, require_keys, wallet_key
from promus_core.identity.tokens import Token, descends_from, own_ref, position_in, read_token
from promus_core.locks import Locks
from promus_core.snapshot import (
    NO_HEAD,
    Baseline,
    Changes,
    Conflict,
    Draft,
    Progress,
    WorkingCopy,
    baseline_file,
)
from promus_core.state import State
from promus_core.storage import BlockStore, CheckedStore, digest_of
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
        """With `discard_local`, memory takes the published state; the log is still published."""
        async with self._locks.hold(SYNC_LOCK):
            host = require_keys(self._config)
            work = SyncWork(self._config, self._chain, self._wallet, self._store, host, progress)
            return await work.sync(discard_local)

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
        self._chain = chain
        self._wallet = wallet
        self._store = store
        self._host = host
        self._ref = host.ref
        self._copy = WorkingCopy(config.folder, vaults(host.keys, store, progress))
        self.base = Baseline()
        self.pulled = 0
        self.conflicts: list[Conflict] = []

    async def sync(self, discard_local: bool) -> SyncResult:
        await self.recover()
        uploaded = 0
        for attempt in range(_ATTEMPTS):
            token = await self.read_token()
            await self.check_history(token)
            changes = await self.changes()
            if await self.pull(token, changes, discard_local and attempt == 0):
                changes = await self.changes()
            if not any(each.paths for each in changes.values()):
                return SyncResult(0, uploaded, None, self.pulled, tuple(self.conflicts))
            draft = await self._upload(token, changes)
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
        token = await read_token(self._chain, self._ref)
        for pause in _LAG_PAUSES:
            if token.position.version < self.base.position.version:
                await asyncio.sleep(pause)  # behind a balancer, the next node may be up to date
                token = await read_token(self._chain, self._ref)
        token.require_claimed()
        if token.writer != self._wallet.address:
            raise IdentityError(
                f"{self._ref} now has other keys than this host, so nothing was synced. "
                f"If it is still yours, run `promus restore {self._ref}`."
            )
        if token.position.version < self.base.position.version:
            raise IdentityError(
                f"{self._chain.network.name} serves version {token.position.version} of the agent, "
                f"older than the {self.base.position.version} that this host has seen. Use another "
                f"RPC; or, if the chain was rolled back, delete {baseline_file(self._folder)}."
            )
        return token

    async def check_history(self, token: Token) -> None:
        if not await descends_from(self._chain, token, self.base):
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
        pulled = await self._copy.pull(
            self.base, changes, token.heads, token.position, discard_local=discard_local
        )
        self.base = pulled.baseline
        self.pulled += pulled.files
        self._note(pulled.conflicts)
        return True

    async def _upload(self, token: Token, changes: dict[str, Changes]) -> Draft:
        """A new or emptied store gets everything, since a change alone could not be restored."""
        heads = set(token.heads.values()) - {NO_HEAD}
        keystore = digest_of(self._host.keystore)
        present = await self._store.find({*heads, keystore})
        if keystore not in present:
            await self._store.put({keystore: self._host.keystore})
        if heads <= present.keys():
            return await self._copy.upload(self.base, changes)
        return await self._copy.upload_everything()

    async def _publish(self, draft: Draft) -> str:
        old, new = self.base.heads, draft.baseline.heads
        call = self._ref.nft.call(
            "advanceHeads", self._ref.token, old["agent"], old["user"], new["agent"], new["user"]
        )
        receipt = await self._wallet.housekeep(call, _intent(draft.baseline))
        self.base = await self._copy.confirm(draft.baseline, position_in(receipt, self._ref))
        return receipt.hash

    def _note(self, conflicts: tuple[Conflict, ...]) -> None:
        self.conflicts += conflicts
        for conflict in conflicts:
            logger.info("Two hosts changed %r; this one's is in %r", conflict.path, conflict.copy)


def _intent(draft: Baseline) -> str:
    return f"sync:{draft.heads['agent'].hex()}:{draft.heads['user'].hex()}"
