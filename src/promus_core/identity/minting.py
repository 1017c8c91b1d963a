"""Gives an agent its keys and its token, in one transaction of the operator's.

The keys and their salt are on disk before anything is sent, and the contract takes each salt once.
So a repeated call finds the token of the first, wherever that one was cut short.
"""

from contextlib import suppress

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
from promus_core.identity.keystore import Keys
from promus_core.identity.owning import setup_for
from promus_core.identity.recipients import Recipients, new_recipients, recovery_public_key
from promus_core.identity.tokens import read_token
from promus_core.locks import Locks
from promus_core.snapshot import Baseline, Position, Progress, WorkingCopy, has_history
from promus_core.storage import CheckedStore, digest_of
from promus_core.wallet import InsufficientFunds, OperatorWallet, Superseded, address_of

_MINT_GAS = 410_000  # as measured in docs/contracts.md, for where there is no contract to simulate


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
        if cached and has_history(folder) and not _opens(recovery, cached):
            raise IdentityError(
                f"The mint of {config.name!r} began without that recovery code. "
                "Finish it without one, then run `promus keys add-recovery`."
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


async def mint_fee(chain: Chain, operator: OperatorWallet) -> int:
    """What a mint is likely to cost in wei, apart from the agent's gas money. Signs nothing."""
    if not await chain.code(AGENT_NFT.address):
        return _MINT_GAS * (await chain.fees()).price
    word, key = crypto.new_key(), crypto.new_key()
    setup = (word, word, word, address_of(key), crypto.public_key(key), word)
    call = AGENT_NFT.call("mint", word, setup, value=chain.network.gas_money)
    return (await operator.quote(call)).likely


async def _keys_for(
    config: Config,
    chain: Chain,
    operator: OperatorWallet,
    cached: HostKeys | None,
    recovery: bytes | None,
) -> HostKeys:
    chain_id = chain.network.chain_id
    is_same = cached and (cached.chain_id, cached.operator) == (chain_id, operator.address)
    if cached and is_same and _opens(recovery, cached):
        return cached
    if cached and has_history(config.folder):
        raise IdentityError(
            f"{cached.operator} began to mint {config.name!r} on chain {cached.chain_id}. "
            "Finish with that operator and network, or choose another name."
        )
    recipients = await new_recipients(chain, operator, AGENT_NFT.address, recovery)
    keys = Keys.generate()
    host = HostKeys(
        chain_id=chain_id,
        contract=AGENT_NFT.address,
        token=0,
        operator=operator.address,
        minted_here=True,
        keys=keys,
        keystore=recipients.seal(keys),
    )
    host.save(config.folder)
    return host


def _opens(recovery: bytes | None, host: HostKeys) -> bool:
    return recovery in (None, Recipients.of(host.keystore).recovery)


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
        return Recipients.of(self.host.keystore).salt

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
        setup = setup_for(self.config, self.host, draft.heads)
        call = AGENT_NFT.call("mint", self.salt, setup, value=self.chain.network.gas_money)
        return await self.operator.send(call, _intent(draft))

    async def _record(self, draft: Baseline, receipt: Receipt) -> HostKeys:
        # A contract wallet's call may share its transaction with others, or fail inside it.
        logged = [event.arguments for event in AGENT_NFT.events("Minted", receipt.logs)]
        own = (self.operator.address, self.salt)
        numbers = [each["agentId"] for each in logged if (each["minter"], each["salt"]) == own]
        if not numbers:
            raise Reverted(f"{receipt.hash} minted nothing. Check the wallet, and try again.")
        minted = attrs.evolve(self.host, token=numbers[0])
        await self.copy.confirm(draft, Position(1, receipt.block))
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
