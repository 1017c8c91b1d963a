"""Gives an agent its keys and its token, in one transaction of the operator's.

The keys and their salt are on disk before anything is sent, and the contract takes each salt once.
So a repeated call finds the token of the first, wherever that one was cut short.
"""

import os
from contextlib import closing, suppress

import attrs

from promus_core import crypto
from promus_core.chain import AGENT_NFT, Chain, Receipt, Reverted
from promus_core.config import Config, Identity
from promus_core.devnet import open_chain
from promus_core.errors import IdentityError
from promus_core.identity.access import (
    SYNC_LOCK,
    OpenStore,
    opened_store,
    operator_or_default,
    vaults,
)
from promus_core.identity.host_keys import HostKeys, load_keys
from promus_core.identity.keystore import RECOVERY, Keys, read_header, seal_keystore
from promus_core.identity.recipients import recipients_for, recovery_public_key, steady_unlock_key
from promus_core.identity.tokens import host_word, position_in, read_token
from promus_core.locks import Locks
from promus_core.snapshot import Baseline, Progress, WorkingCopy, has_history
from promus_core.state import State
from promus_core.storage import CheckedStore, digest_of
from promus_core.wallet import InsufficientFunds, OperatorWallet, Superseded


async def mint(
    config: Config,
    open_store: OpenStore,
    *,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
    progress: Progress | None = None,
) -> Identity:
    """Mint on `config.network`, with the memory that the agent's folder holds now.

    `recovery_code`, from `new_recovery_code`, will also unlock the agent. Without one, a wallet
    that could never unlock it raises `RecoveryNeeded` before anything is sent.
    """
    folder, recovery = config.folder, recovery_public_key(recovery_code)
    folder.claim()
    async with Locks(folder.locks).hold(SYNC_LOCK), open_chain(config) as chain:
        cached = load_keys(folder)
        if cached and not cached.minted_here:
            raise IdentityError(
                f"{folder.root} holds {cached.ref}. Finish with `promus restore {cached.ref}`, "
                "or choose another name for the new agent."
            )
        if cached and cached.token and cached.chain_id == chain.network.chain_id:
            return cached.identity
        await chain.require(AGENT_NFT)
        async with (
            operator_or_default(config, chain, operator) as signer,
            opened_store(config, open_store) as store,
        ):
            host = await _keys_for(config, chain, signer, cached, recovery)
            copy = WorkingCopy(folder, vaults(host.keys, store, progress))
            minted = await _Mint(config, chain, signer, store, copy, host).run()
        minted.save(folder)
        return minted.identity


async def _keys_for(
    config: Config,
    chain: Chain,
    operator: OperatorWallet,
    cached: HostKeys | None,
    recovery: bytes | None,
) -> HostKeys:
    chain_id = chain.network.chain_id
    if cached and (cached.chain_id, cached.operator) == (chain_id, operator.address):
        if recovery in (None, read_header(cached.keystore).public_key(RECOVERY)):
            return cached
        if has_history(config.folder):
            raise IdentityError(
                f"The mint of {config.name!r} began without that recovery code. "
                "Finish it without one, then run `promus keys add-recovery`."
            )
    if cached and has_history(config.folder):
        raise IdentityError(
            f"{cached.operator} began to mint {config.name!r} on chain {cached.chain_id}. "
            "Finish with that operator and network, or choose another name."
        )
    salt = os.urandom(32)
    unlock = await steady_unlock_key(chain, operator, AGENT_NFT.address, salt)
    keys = Keys.generate()
    host = HostKeys(
        chain_id=chain_id,
        contract=AGENT_NFT.address,
        token=0,
        operator=operator.address,
        minted_here=True,
        keys=keys,
        keystore=seal_keystore(keys, salt, recipients_for(unlock, recovery)),
    )
    host.save(config.folder)
    return host


@attrs.frozen
class _Mint:
    config: Config
    chain: Chain
    operator: OperatorWallet
    store: CheckedStore
    copy: WorkingCopy
    host: HostKeys

    @property
    def salt(self) -> bytes:
        return read_header(self.host.keystore).salt

    async def run(self) -> HostKeys:
        if minted := await self._find_minted():
            return minted
        if draft := await self.copy.draft():
            with suppress(Reverted, Superseded):
                if receipt := await self.operator.resume(_intent(draft)):
                    return await self._record(draft, receipt)
        await self.chain.top_up(self.operator.address)
        await self.store.put({digest_of(self.host.keystore): self.host.keystore})
        draft = (await self.copy.upload_everything()).baseline
        try:
            return await self._record(draft, await self._send(draft))
        except (InsufficientFunds, Reverted, Superseded):
            if minted := await self._find_minted():
                return minted  # by an earlier try that the operator's journal does not know of
            await self.copy.abandon()
            raise

    async def _send(self, draft: Baseline) -> Receipt:
        with closing(State(self.config.folder.state_file)) as state:
            host_id = state.host_id
        setup = {
            "keystore": digest_of(self.host.keystore),
            "agentHead": draft.heads["agent"],
            "userHead": draft.heads["user"],
            "writer": self.host.agent,
            "inboxKey": crypto.public_key(self.host.keys.inbox),
            "activeHost": host_word(host_id),
        }
        call = AGENT_NFT.call("mint", self.salt, setup, value=self.chain.network.gas_money)
        return await self.operator.send(call, _intent(draft))

    async def _record(self, draft: Baseline, receipt: Receipt) -> HostKeys:
        [event] = AGENT_NFT.events("Minted", receipt.logs)
        minted = attrs.evolve(self.host, token=event.arguments["agentId"])
        await self.copy.confirm(draft, position_in(receipt, minted.ref))
        return minted

    async def _find_minted(self) -> HostKeys | None:
        number = await self.chain.read(AGENT_NFT.call("tokenOf", self.operator.address, self.salt))
        if not number:
            return None
        minted = attrs.evolve(self.host, token=number)
        token, draft = await read_token(self.chain, minted.ref), await self.copy.draft()
        if draft and draft.heads == token.heads:
            await self.copy.confirm(draft, token.position)
        return minted


def _intent(draft: Baseline) -> str:
    return f"mint:{draft.heads['agent'].hex()}"
