"""The agent's token, wallet and block store, wired on first use. Importing this loads web3."""

import asyncio
from contextlib import suppress
from functools import partial

from promus_core.chain import Chain
from promus_core.devnet import open_chain
from promus_core.errors import ChainError
from promus_core.identity import ChainStatus, Syncer, SyncResult, chain_status, wallet_key
from promus_core.inbox_key import InboxKey
from promus_core.runtime.autosync import SYNC_BEHIND
from promus_core.runtime.wiring import Parts
from promus_core.snapshot import Progress
from promus_core.storage import BlockStore
from promus_core.wallet import Oversight, Wallet


class Body:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._require = parts.services.require
        parts.services.add(Chain, lambda: open_chain(parts.config))
        parts.services.add(Wallet, self._open_wallet)
        parts.services.add(InboxKey, partial(InboxKey, parts.config))

    @property
    def wallet(self) -> Wallet:
        return self._require(Wallet)

    async def sync(
        self, *, discard_local: bool = False, progress: Progress | None = None
    ) -> SyncResult:
        parts = self._parts
        syncer = Syncer(parts.config, self._require(Chain), self.wallet, self._require(BlockStore))
        result = await syncer.sync(discard_local=discard_local, progress=progress)
        parts.notices.resolve(SYNC_BEHIND)
        for conflict in result.conflicts:
            message = f"Two hosts changed {conflict.path}. This host's text is in {conflict.copy}."
            parts.notices.notify_once(message)
        if result.tx:
            with suppress(ChainError):  # the sync is done, whatever the endpoint does next
                await self.wallet.check_balance()
        if result.pulled:
            await asyncio.to_thread(parts.memory.refresh)
        return result

    async def status(self) -> ChainStatus:
        parts = self._parts
        return await chain_status(parts.config, self._require(Chain), parts.state.host_id)

    def _open_wallet(self) -> Wallet:
        parts = self._parts
        key = wallet_key(parts.config)
        hooks = partial(parts.services.having, "before_payment")
        oversight = Oversight(parts.ledger, parts.approvals, parts.pause, parts.notices, hooks)
        return Wallet(key, self._require(Chain), parts.state, parts.config, parts.clock, oversight)
