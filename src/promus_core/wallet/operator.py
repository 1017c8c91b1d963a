"""The wallet of the person who owns the agent."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any, Protocol

from eth_account import Account

from promus_core.chain import DEVNET, Call, Chain, Receipt
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.devnet import DevnetFolder
from promus_core.errors import ConfigError
from promus_core.home import devnet_folder
from promus_core.locks import Locks
from promus_core.state import Database
from promus_core.wallet.keys import parse_key
from promus_core.wallet.sender import Sender
from promus_core.wallet.terms import Quote


class OperatorWallet(Protocol):
    @property
    def address(self) -> str: ...

    async def sign_typed_data(self, message: dict[str, Any]) -> bytes:
        """Sign a whole EIP-712 message: `types`, `primaryType`, `domain` and `message`."""

    async def quote(self, call: Call) -> Quote:
        """Simulate a call and price it, signing nothing."""

    async def send(self, call: Call, intent: str | None = None) -> Receipt:
        """Send a call and wait until it is mined.

        Repeating an `intent` continues its transaction, or gives its outcome again. Raises
        `Reverted`, `InsufficientFunds`, `Pending` or `Superseded`.
        """

    async def resume(self, intent: str) -> Receipt | None:
        """Wait for an earlier intent's outcome. None means that nothing was sent for it."""


class KeyOperator:
    """An operator whose private key is at hand."""

    def __init__(self, key: bytes, sender: Sender) -> None:
        self._account = Account.from_key(key)
        self._sender = sender

    @property
    def address(self) -> str:
        return self._sender.address

    async def sign_typed_data(self, message: dict[str, Any]) -> bytes:
        return bytes(self._account.sign_typed_data(full_message=message).signature)

    async def quote(self, call: Call) -> Quote:
        return await self._sender.quote(call)

    async def send(self, call: Call, intent: str | None = None) -> Receipt:
        return await self._sender.send(call, intent)

    async def resume(self, intent: str) -> Receipt | None:
        return await self._sender.resume(intent)


@asynccontextmanager
async def open_operator(config: Config, chain: Chain) -> AsyncIterator[OperatorWallet]:
    """The operator in `PROMUS_OPERATOR_KEY`, or on the devnet the throwaway one.

    Its journal belongs to the home rather than to an agent, since all of them share its nonces.
    """
    key = _find_key(config, chain)
    folder = config.home / "operator"
    with closing(Database(folder / "journal.db")) as database:
        locks = Locks(folder / "locks")
        yield KeyOperator(key, Sender(key, chain, database, locks, config.wallet, Clock()))


def _find_key(config: Config, chain: Chain) -> bytes:
    if text := os.environ.get("PROMUS_OPERATOR_KEY", "").strip():
        return parse_key(text, "PROMUS_OPERATOR_KEY")
    if chain.network.chain_id != DEVNET.chain_id:
        raise ConfigError(
            f"There is no operator wallet for {chain.network.name}. "
            "Set PROMUS_OPERATOR_KEY to the operator's private key."
        )
    folder = DevnetFolder(devnet_folder(config.home))
    return parse_key(folder.operator_key(), str(folder.key_file))
