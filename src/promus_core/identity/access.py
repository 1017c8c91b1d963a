"""Gets at an agent: its block store, its operator, its keys and its slots."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, nullcontext

from promus_core.chain import Chain
from promus_core.config import Config
from promus_core.errors import IdentityError
from promus_core.identity.envelope import UNLOCK
from promus_core.identity.host_keys import HostKeys, load_keys
from promus_core.identity.keystore import KEYSTORE, Keys
from promus_core.identity.recipients import ask_unlock_key
from promus_core.identity.recovery import recovery_key
from promus_core.identity.tokens import Token
from promus_core.snapshot import SLOTS, Progress, Vault
from promus_core.storage import BlockStore, CheckedStore, digest_of, open_gateway
from promus_core.wallet import OperatorWallet, open_operator

OpenStore = Callable[[Config], BlockStore]

SYNC_LOCK = "sync"


@asynccontextmanager
async def opened_store(
    config: Config, open_store: OpenStore, source_url: str | None = None
) -> AsyncIterator[CheckedStore]:
    """The configured store. A gateway at `source_url` is read first, and never written to."""
    sources = [open_gateway(source_url)] if source_url else []
    async with aclosing(CheckedStore(*sources, open_store(config))) as store:
        yield store


def operator_or_default(
    config: Config, chain: Chain, operator: OperatorWallet | None
) -> AbstractAsyncContextManager[OperatorWallet]:
    return nullcontext(operator) if operator else open_operator(config, chain)


def vaults(keys: Keys, store: CheckedStore, progress: Progress | None) -> dict[str, Vault]:
    return {slot: Vault(slot, keys.cipher(slot), store, progress) for slot in SLOTS}


async def unlock(
    config: Config,
    chain: Chain,
    store: CheckedStore,
    token: Token,
    operator: OperatorWallet | None,
    recovery_code: str | None = None,
) -> HostKeys:
    """The token's present keys: this host's if they still fit, or else the keystore's."""
    if token.writer is None:
        raise await unclaimed(chain, token)
    ref, cached = token.ref, load_keys(config.folder)
    if cached and (cached.ref, cached.agent) != (ref, token.writer):
        cached = None
    if cached and digest_of(cached.keystore) == token.keystore and recovery_code is None:
        return cached
    if recovery_code is not None:
        keystore = await _fetch(store, token)
        keys = _recovered(keystore, recovery_code, token)
    elif cached:
        keystore, keys = await _fetch(store, token), cached.keys  # only the recipients are new
    else:
        async with operator_or_default(config, chain, operator) as signer:
            require_owner(token, signer)
            keystore = await _fetch(store, token)
            keys = await _signed_for(keystore, signer, token)
    unlocked = HostKeys(
        chain_id=ref.chain_id,
        contract=ref.contract,
        token=ref.token,
        operator=token.owner,
        minted_here=bool(cached and cached.minted_here),
        keys=keys,
        keystore=keystore,
    )
    if unlocked.agent != token.writer:
        raise IdentityError(
            f"The keystore of {ref} holds the wallet {unlocked.agent}, but the token's writer is "
            f"{token.writer}. Its owner must install matching keys."
        )
    return unlocked


async def unclaimed(chain: Chain, token: Token) -> IdentityError:
    """Says what a plain transfer left out, and how to get it."""
    ref = token.ref
    seller = (await chain.read(ref.nft.call("agentOf", ref.token)))["lastClaimant"]
    offer = await chain.read(ref.nft.call("offerOf", ref.token))
    if offer["to"] == token.owner:
        fix = f"{offer['from']} has offered the memory: run `promus handover accept {ref}`."
    elif seller == token.owner:
        fix = "It has come back to its last keeper: run `promus keys rotate` on its old host."
    else:
        fix = (
            f"It needs a handover from {seller}: send them the code from `promus handover request "
            f"{ref}`. Or start with no memory, by `promus handover accept {ref} --empty`."
        )
    return IdentityError(
        f"{ref} was transferred to {token.owner} and is unclaimed: the token moved, but no keys, "
        f"wallet or readable memory came with it. {fix}"
    )


def require_owner(token: Token, operator: OperatorWallet) -> None:
    if operator.address != token.owner:
        raise IdentityError(
            f"{token.ref} belongs to {token.owner}, but the operator here is {operator.address}. "
            "Name the owner's wallet in PROMUS_OPERATOR_KEY, _KEYSTORE or _WALLET."
        )


async def _fetch(store: CheckedStore, token: Token) -> bytes:
    return (await store.get([token.keystore]))[token.keystore]


def _recovered(keystore: bytes, code: str, token: Token) -> Keys:
    if keys := KEYSTORE.open(keystore, recovery_key(code)):
        return keys
    raise IdentityError(
        f"That recovery code does not unlock {token.ref}. Give the latest one made for this agent."
    )


async def _signed_for(keystore: bytes, operator: OperatorWallet, token: Token) -> Keys:
    ref, header = token.ref, KEYSTORE.header(keystore)
    if not header.public_key(UNLOCK):
        raise IdentityError(f"Only its recovery code unlocks {ref}. Give it with --recovery-code.")
    key = await ask_unlock_key(operator, ref.chain_id, ref.contract, header.salt)
    if key and (keys := KEYSTORE.open(keystore, key)):
        return keys
    raise IdentityError(
        f"The signature of {token.owner} does not unlock {ref}. "
        "Sign with the same wallet program as when it was minted, or give --recovery-code."
    )
