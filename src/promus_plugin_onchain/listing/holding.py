"""The transactions that only the agent's owner can send, in either custody."""

import time
from collections.abc import Awaitable, Callable

from promus_core import ConfigError
from promus_core.chain import Call, Chain, Ref, Reverted
from promus_core.naming import NAME_KEY, Custody
from promus_core.wallet import OperatorWallet, send_repeatably
from promus_plugin_onchain.listing.standing import Standing

_CONSENT_SECONDS = 270  # the registry takes no deadline that is over 300 ahead
_DEPOSIT = "safeTransferFrom(address,address,uint256,bytes)"


class Holder:
    """Adds the hash of each transaction to `sent`."""

    def __init__(self, chain: Chain, operator: OperatorWallet, ref: Ref, sent: list[str]) -> None:
        self._chain = chain
        self._operator = operator
        self._token = ref.token
        self._sent = sent
        self._vault = chain.contracts.vault
        self._registry = chain.contracts.identity_registry

    async def register(self) -> None:
        """Through the vault, which links it in the same transaction, so that none is orphaned."""
        await self._send(self._vault.call("register", self._token, ""))

    async def require_held(self, listing: int) -> None:
        try:
            holder = await self._chain.read(self._registry.call("ownerOf", listing))
        except Reverted as error:
            raise ConfigError(f"There is no listing {listing}. Check the id.") from error
        if holder != self._operator.address:
            raise ConfigError(
                f"Listing {listing} is held by {holder}, not by {self._operator.address}. "
                "Transfer it to the agent's owner first."
            )

    async def adopt(self, listing: int, custody: Custody) -> None:
        if custody == "simple":
            await self._send(self._vault.call("link", self._token, listing))
        else:
            parties, agent = (self._operator.address, self._vault.address), self._token.to_bytes(32)
            await self._send(self._registry.call(_DEPOSIT, *parties, listing, agent))

    async def withdraw(self, listing: int) -> None:
        try:
            await self._send(self._vault.call("withdraw", listing, self._operator.address))
        except Reverted as error:
            if error.name != "HandoverOpen":
                raise
            raise ConfigError(
                "The agent is on offer, and its listing goes with it. "
                "Run `promus handover cancel` first."
            ) from error

    async def set_uri(self, standing: Standing, uri: str) -> None:
        await self._send(self._registry.call("setAgentURI", standing.id.number, uri))

    async def set_operator(self, address: str, allowed: bool) -> None:
        await self._send(self._vault.call("setOperator", self._token, address, allowed))

    async def claim_name(self, standing: Standing, name: str | None) -> None:
        entry = (NAME_KEY, (name or "").encode())
        if standing.custody == "vault":
            await self._send(self._vault.call("setMetadata", self._token, *entry))
        else:
            await self._send(self._registry.call("setMetadata", standing.id.number, *entry))

    async def set_wallet(
        self, standing: Standing, consent: Callable[[int], Awaitable[bytes]]
    ) -> None:
        deadline = await self._chain_time() + _CONSENT_SECONDS
        signed = (deadline, await consent(deadline))
        if standing.custody == "vault":
            await self._send(self._vault.call("setAgentWallet", self._token, *signed))
        else:
            wallet = (standing.id.number, standing.writer)
            await self._send(self._registry.call("setAgentWallet", *wallet, *signed))

    async def _chain_time(self) -> int:
        """An idle chain's last block is old, and a local chain's clock may be far ahead."""
        if self._chain.network.local:
            await self._chain.request("evm_mine")
        block = await self._chain.block()
        latest = block.timestamp if block else 0
        return latest if self._chain.network.local else max(latest, int(time.time()))

    async def _send(self, call: Call) -> None:
        await self._chain.top_up(self._operator.address)
        name = f"listing:{self._token}:{call}"
        self._sent.append((await send_repeatably(self._chain, self._operator, call, name)).hash)
