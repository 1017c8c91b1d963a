"""Gets at an agent: its block store, its operator, its keys and its slots."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, nullcontext

from promus_core.chain import Chain
from promus_core.config import Config
from promus_core.errors import IdentityError
from promus_core.identity.host_keys import HostKeys, load_keys
from promus_core.identity.keystore import (
    Keys,
    open_keystore,
    read_header,
    unlock_key,
    unlock_message,
)
from promus_core.identity.tokens import Token
from promus_core.snapshot import SLOTS, Progress, Vault
from promus_core.storage import BlockStore, CheckedStore, open_gateway
from promus_core.wallet import OperatorWallet, open_operator

OpenStore = Callable[[Config], BlockStore]

SYNC_LOCK = "sync"


@asynccontextmanager
async def opened_store(
    config: Config, open_store: OpenStore, source_url: str | None = None
) -> AsyncIterator[CheckedStore]:
    """The configured store. A gateway at `source_url` is asked first, and makes it read-only."""
    sources = [open_gateway(source_url)] if source_url else []
    async with aclosing(CheckedStore(*sources, open_store(config))) as store:
        yield store


def operator_or_default(
    config: Config, chain: Chain, operator: OperatorWallet | None
) -> AbstractAsyncContextManager[OperatorWallet]:
    return nullcontext(operator) if operator else open_operator(config, chain)


def vaults(keys: Keys, store: CheckedStore, progress: Progress | None) -> dict[str, Vault]:
    return {slot: Vault(slot, keys.cipher(slot), store, progress) for slot in SLOTS}


async def ask_unlock_key(
    operator: OperatorWallet, chain_id: int, contract: str, salt: bytes
) -> bytes:
    signature = await operator.sign_typed_data(unlock_message(chain_id, contract, salt))
    return unlock_key(signature, salt)


async def unlock(
    config: Config, chain: Chain, store: CheckedStore, token: Token, operator: OperatorWallet | None
) -> HostKeys:
    """The token's present keys: this host's if they still fit, or else the keystore's."""
    token.require_claimed()
    ref, cached = token.ref, load_keys(config.folder)
    if cached and (cached.ref, cached.agent) == (ref, token.writer):
        return cached
    async with operator_or_default(config, chain, operator) as signer:
        if signer.address != token.owner:
            raise IdentityError(
                f"{ref} belongs to {token.owner}, but the operator here is {signer.address}. "
                "Set PROMUS_OPERATOR_KEY to the owner's key."
            )
        keystore = (await store.get([token.keystore]))[token.keystore]
        key = await ask_unlock_key(signer, ref.chain_id, ref.contract, read_header(keystore).salt)
    if (keys := open_keystore(keystore, key)) is None:
        raise IdentityError(
            f"The signature of {token.owner} does not unlock {ref}. "
            "Sign with the same wallet program as when it was minted."
        )
    unlocked = HostKeys(
        chain_id=ref.chain_id,
        contract=ref.contract,
        token=ref.token,
        operator=token.owner,
        minted_here=False,
        keys=keys,
        keystore=keystore,
    )
    if unlocked.agent != token.writer:
        raise IdentityError(
            f"The keystore of {ref} holds the wallet {unlocked.agent}, but the token's writer is "
            f"{token.writer}. Its owner must install matching keys."
        )
    return unlocked
