"""The agent's own wallet."""

from promus_core.chain import AGENT_NFT, Call, Chain, Receipt, Ref
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.errors import WalletError
from promus_core.locks import Locks
from promus_core.state import State
from promus_core.wallet.journal import Entry
from promus_core.wallet.sender import Sender

_HOUSEKEEPING = ("advanceHeads", "setActiveHost")


class Wallet:
    """Holds the agent's key and decides what it signs. It offers no raw signing."""

    def __init__(
        self, key: bytes, chain: Chain, state: State, config: Config, clock: Clock | None = None
    ) -> None:
        locks = Locks(config.folder.locks)
        self._sender = Sender(key, chain, state, locks, config.wallet, clock or Clock())
        self._chain = chain
        nft = Ref.parse(config.identity.ref, config).nft if config.identity else AGENT_NFT
        self._housekeeping = {(nft.address, nft.function(name).selector) for name in _HOUSEKEEPING}

    @property
    def address(self) -> str:
        return self._sender.address

    async def balance(self) -> int:
        return await self._chain.balance(self.address)

    async def housekeep(self, call: Call, intent: str | None = None) -> Receipt:
        """Send one of the calls that keep the agent's token up to date. They move no value.

        Repeating an `intent` continues its transaction, or gives its outcome again. Raises
        `Reverted`, `InsufficientFunds`, `Pending` or `Superseded`.
        """
        # Judged by its bytes, not by the function that it claims to be.
        if call.value or (call.to, call.data[:4]) not in self._housekeeping:
            raise WalletError(
                f"{call} is not housekeeping, so the wallet will not sign it as such."
            )
        return await self._sender.send(call, intent)

    async def resume(self, intent: str) -> Receipt | None:
        """Wait for an earlier intent's outcome. None means that nothing was sent for it."""
        return await self._sender.resume(intent)

    async def reconcile(self) -> list[Entry]:
        """Look up or send again what earlier runs left unfinished. Returns what still is."""
        return await self._sender.reconcile()

    def find(self, intent: str) -> Entry | None:
        """What the journal knows of an intent, without asking the network."""
        return self._sender.journal.find(intent)
