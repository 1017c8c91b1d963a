"""What the owner's transactions on a token have in common."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, closing, suppress
from itertools import count
from typing import Any, TypeAlias, TypeVar

import attrs

from promus_core import crypto
from promus_core.chain import Call, Chain, Receipt, Ref, Reverted
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.identity.access import OpenStore, opened_store, operator_or_default
from promus_core.identity.host_keys import HostKeys
from promus_core.identity.keystore import Keys
from promus_core.identity.recipients import Recipients
from promus_core.identity.replication import with_replicas
from promus_core.identity.tokens import Token, host_word, read_token
from promus_core.state import State
from promus_core.storage import CheckedStore, digest_of
from promus_core.wallet import OperatorWallet, Superseded

T = TypeVar("T")

Review: TypeAlias = Callable[[T], Awaitable[object]] | None
"""Sees what is about to be sent, and raises to stop it."""


@attrs.frozen
class Errand:
    """An operator at one token, with none of their earlier transactions for it still open."""

    config: Config
    chain: Chain
    store: CheckedStore
    operator: OperatorWallet
    token: Token
    _intent: str

    async def send(self, function: str, *arguments: Any, value: int = 0) -> Receipt:
        """Call the token's contract, once for each errand."""
        await self.chain.top_up(self.operator.address)
        call, ref = self._call(function, *arguments, value=value), self.token.ref
        receipt = await self.operator.send(call, self._intent)
        # A contract wallet's transaction can succeed around a call that failed.
        if not any(log.address == ref.contract for log in receipt.logs):
            raise Reverted(f"{call} did not happen in {receipt.hash}. Check the wallet.")
        return receipt

    async def read(self, function: str) -> Any:
        return await self.chain.read(self._call(function))

    async def store_keystore(self, keys: Keys, recipients: Recipients) -> HostKeys:
        """From here on the keys need no host: the operator can unlock them from the store."""
        ref, keystore = self.token.ref, recipients.seal(keys)
        await self.store.put({digest_of(keystore): keystore})
        return HostKeys(
            chain_id=ref.chain_id,
            contract=ref.contract,
            token=ref.token,
            operator=self.operator.address,
            minted_here=False,
            keys=keys,
            keystore=keystore,
        )

    def _call(self, function: str, *arguments: Any, value: int = 0) -> Call:
        ref = self.token.ref
        return ref.nft.call(function, ref.token, *arguments, value=value)


@asynccontextmanager
async def open_errand(
    config: Config, ref: Ref, open_store: OpenStore, operator: OperatorWallet | None
) -> AsyncIterator[Errand]:
    async with open_chain(config, ref.chain_id) as chain:
        config = config.replace(network=chain.network.name)
        await read_token(chain, ref)  # a wrong reference is no reason to ask for a password
        async with (
            opened_store(config, open_store) as own,
            with_replicas(config, own) as (store, _),
            operator_or_default(config, chain, operator) as signer,
        ):
            intent = await _next_intent(signer, ref)
            yield Errand(config, chain, store, signer, await read_token(chain, ref), intent)


def setup_for(config: Config, host: HostKeys, heads: Mapping[str, bytes]) -> dict[str, object]:
    """The contract's `Setup`, which makes this host the active one."""
    config.folder.claim()
    with closing(State(config.folder.state_file)) as state:
        host_id = state.host_id
    return {
        "keystore": digest_of(host.keystore),
        "agentHead": heads["agent"],
        "userHead": heads["user"],
        "writer": host.agent,
        "inboxKey": crypto.public_key(host.keys.inbox),
        "activeHost": host_word(host_id),
    }


async def _next_intent(operator: OperatorWallet, ref: Ref) -> str:
    """Waits for whatever a command that was cut short had sent."""
    intents = (f"own:{ref}:{number}" for number in count())
    while True:
        intent = next(intents)
        with suppress(Reverted, Superseded):
            if await operator.resume(intent) is None:
                return intent
