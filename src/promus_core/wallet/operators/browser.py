"""An operator whose key stays in a browser wallet (EIP-1193)."""

import json
import os
import re
from typing import Any, Self

from promus_core.chain import GWEI, Call, Chain, Receipt, RpcError, from_hex, parse_address, to_hex
from promus_core.clock import Clock
from promus_core.config import WalletConfig
from promus_core.errors import WalletError
from promus_core.state import Database
from promus_core.wallet.errors import InsufficientFunds
from promus_core.wallet.evidence import NO_FUNDS
from promus_core.wallet.operators.page import Page, ProviderError
from promus_core.wallet.operators.tracking import Tracker
from promus_core.wallet.terms import Quote, first_quote

_UNKNOWN_CHAIN = 4902
_HASH = re.compile(r"0x[0-9a-fA-F]{64}")
_SIGNATURE = re.compile(r"0x(?:[0-9a-fA-F]{2}){0,8192}")


class BrowserOperator:
    """The wallet picks nonces and fees, and broadcasts. Outcomes are read from our own endpoint."""

    def __init__(
        self, address: str, page: Page, chain: Chain, tracker: Tracker, settings: WalletConfig
    ) -> None:
        self.address = address
        self._page = page
        self._chain = chain
        self._tracker = tracker
        self._ceiling = int(settings.max_fee_gwei * GWEI)

    @classmethod
    async def connect(
        cls, page: Page, chain: Chain, database: Database, settings: WalletConfig, clock: Clock
    ) -> Self:
        match await page.request("Connect the operator's account", "eth_requestAccounts"):
            case [str(account), *_]:
                address = parse_address(account)
            case _:
                raise WalletError("The wallet shared no account. Unlock it, and try again.")
        tracker = Tracker(address, chain, database, settings.receipt_timeout_seconds, clock)
        return cls(address, page, chain, tracker, settings)

    async def sign_typed_data(self, message: dict[str, Any]) -> bytes:
        purpose = f"Sign the {message['primaryType']} message"
        signature = await self._ask(
            _SIGNATURE, purpose, "eth_signTypedData_v4", self.address, json.dumps(message)
        )
        return from_hex(signature)

    async def quote(self, call: Call) -> Quote:
        try:
            estimate = await self._chain.estimate_gas(call, self.address)
        except RpcError as error:
            if not error.says(*NO_FUNDS):
                raise
            raise InsufficientFunds(
                f"{self.address} has too little on {self._chain.network.name} for {call}. "
                "Send ETH to that address."
            ) from error
        return first_quote(estimate, await self._chain.fees(), self._ceiling)

    async def send(self, call: Call, intent: str | None = None) -> Receipt:
        intent = intent or os.urandom(16).hex()
        if receipt := await self._tracker.resume(intent, call):
            return receipt
        await self.quote(call)  # what would revert is never put before the operator
        transaction = {
            "from": self.address,
            "to": call.to,
            "data": to_hex(call.data),
            "value": hex(call.value),
            "chainId": hex(self._chain.network.chain_id),
        }
        sent = await self._ask(_HASH, str(call), "eth_sendTransaction", transaction)
        return await self._tracker.follow(intent, call, sent)

    async def resume(self, intent: str) -> Receipt | None:
        return await self._tracker.resume(intent)

    async def _ask(self, form: re.Pattern[str], purpose: str, method: str, *params: object) -> str:
        await self._require_network()
        answer = await self._page.request(purpose, method, *params)
        if not (isinstance(answer, str) and form.fullmatch(answer)):
            raise WalletError(f"{purpose}: the wallet's answer is malformed. Use another wallet.")
        return answer

    async def _require_network(self) -> None:
        """Before every request, since the operator can switch at any time."""
        if await self._is_on_network():
            return
        network = self._chain.network
        purpose, wanted = f"Switch to {network.name}", {"chainId": hex(network.chain_id)}
        try:
            await self._page.request(purpose, "wallet_switchEthereumChain", wanted)
        except ProviderError as error:
            if error.code != _UNKNOWN_CHAIN:
                raise
            await self._page.request(purpose, "wallet_addEthereumChain", wanted | self._details())
            await self._page.request(purpose, "wallet_switchEthereumChain", wanted)
        if not await self._is_on_network():
            raise WalletError(
                f"The wallet is not on {network.name}. Switch it to chain {network.chain_id}."
            )

    async def _is_on_network(self) -> bool:
        found = await self._page.request("Check the network", "eth_chainId")
        chain_id = self._chain.network.chain_id
        return str(found).lower() in (hex(chain_id), str(chain_id))

    def _details(self) -> dict[str, Any]:
        network = self._chain.network
        return {
            "chainName": network.name,
            "rpcUrls": [network.rpc_url],
            "nativeCurrency": {"name": "Ether", "symbol": "ETH", "decimals": 18},
        } | ({"blockExplorerUrls": [network.explorer]} if network.explorer else {})
