"""An operator whose private key is at hand."""

from typing import Any

from eth_account import Account

from promus_core.chain import Call, Receipt
from promus_core.wallet.sender import Sender
from promus_core.wallet.terms import Quote


class KeyOperator:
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
