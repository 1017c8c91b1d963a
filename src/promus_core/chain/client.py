"""A connection to one network."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import attrs
from eth_abi.exceptions import DecodingError
from web3 import AsyncWeb3

from promus_core.chain.contracts import Call, Contract, Event
from promus_core.chain.errors import NotDeployed, RateLimited, RpcError, Unreachable
from promus_core.chain.fees import Fees
from promus_core.chain.filters import LogFilter
from promus_core.chain.networks import Network
from promus_core.chain.provider import Provider
from promus_core.chain.receipts import Log, Receipt
from promus_core.chain.reverts import as_revert
from promus_core.chain.suite import suite_of
from promus_core.chain.values import ETHER, from_hex, one_line, to_hex
from promus_core.clock import Clock
from promus_core.errors import ChainError

T = TypeVar("T")
BlockId = int | str
"""A number, or a tag such as "latest"."""

_RETRY_PAUSES = (0.1, 0.4, 1.5)
_FEES_LAST_SECONDS = 30
_RATE_LIMITED = ("rate limit", "rate-limit", "too many requests", "request rate", "per second")

# Importing web3 raises the recursion limit to where a stranger's nested JSON overflows the C stack
# and kills the process. The lower figure is what py-evm needs.
if sys.getrecursionlimit() == 100_000:
    sys.setrecursionlimit(12 * 1024)


class Endpoint(Protocol):
    label: str
    """Opens a sentence about this endpoint, and holds no secret."""

    async def request(self, method: str, params: Sequence[Any]) -> dict[str, Any]:
        """A JSON-RPC reply, with its `result` or `error`. Raises `Unreachable` if none came."""

    async def aclose(self) -> None: ...


@attrs.frozen
class Block:
    number: int
    hash: str
    timestamp: int
    transactions: tuple[str, ...]

    @classmethod
    def from_rpc(cls, block: dict[str, Any]) -> Self:
        number, timestamp = int(block["number"], 16), int(block["timestamp"], 16)
        return cls(number, block["hash"], timestamp, tuple(block["transactions"]))


class Chain:
    """Connects on first use, and checks the chain id before anything else is asked."""

    def __init__(
        self, network: Network, endpoint: Endpoint, retry_pauses: Sequence[float] = _RETRY_PAUSES
    ) -> None:
        self.network = network
        self.contracts = suite_of(network)
        self._endpoint = endpoint
        self._retry_pauses = retry_pauses
        self._verified = False
        self._deployed: set[str] = set()
        self._fees: tuple[float, Fees] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    @cached_property
    def web3(self) -> AsyncWeb3[Any]:
        """web3.py over this connection, with the same checks and retries."""
        return AsyncWeb3(Provider(self.request))

    async def request(self, method: str, *params: Any) -> Any:
        """Any JSON-RPC method. Reads are tried again when no answer comes; writes never are."""
        if not self._verified:
            await self._verify()
        if method == "eth_chainId":
            return hex(self.network.chain_id)
        is_read = method.startswith("eth_") and not method.startswith("eth_send")
        return await (self._retrying if is_read else self._once)(method, params)

    async def balance(self, address: str, block: BlockId = "latest") -> int:
        return await self._ask(_integer, "eth_getBalance", address, _block(block))

    async def nonce(self, address: str, block: BlockId = "latest") -> int:
        return await self._ask(_integer, "eth_getTransactionCount", address, _block(block))

    async def code(self, address: str, block: BlockId = "latest") -> bytes:
        return await self._ask(from_hex, "eth_getCode", address, _block(block))

    async def block_number(self) -> int:
        return await self._ask(_integer, "eth_blockNumber")

    async def block(self, block: BlockId = "latest") -> Block | None:
        parse = _optional(Block.from_rpc)
        return await self._ask(parse, "eth_getBlockByNumber", _block(block), False)

    async def block_time(self) -> int:
        """The time at which the endpoint would simulate a transaction, at the earliest."""
        if (block := await self.block("pending" if self.network.local else "latest")) is None:
            variable = self.network.rpc_variable
            raise ChainError(f"The endpoint has no latest block. Set {variable} to another.")
        return block.timestamp

    async def now(self, clock: Clock) -> float:
        """The time that the next block will have. An idle chain's last block is older than that.

        A local chain's time can be moved, so there the host's `clock` says nothing.
        """
        stamp = await self.block_time()
        return stamp if self.network.local else max(stamp, clock.now())

    async def receipt(self, transaction: str) -> Receipt | None:
        parse = _optional(Receipt.from_rpc)
        return await self._ask(parse, "eth_getTransactionReceipt", transaction)

    async def fees(self, *, fresh: bool = False) -> Fees:
        """The going price. Transactions close together in time share one answer."""
        if fresh or not self._fees or time.monotonic() - self._fees[0] > _FEES_LAST_SECONDS:
            fees = await self._ask(Fees.from_history, "eth_feeHistory", hex(10), "latest", [25])
            self._fees = time.monotonic(), fees
        return self._fees[1]

    async def read(
        self, call: Call, *, sender: str | None = None, block: BlockId = "latest"
    ) -> Any:
        """Run a call without sending it. Raises `Reverted`.

        Returns the function's one result, a dict if it has several, or bytes if there is no ABI.
        """
        output = await self._simulate(from_hex, "eth_call", call, sender, _block(block))
        if not (call.contract and call.function):
            return output
        if output:
            self._deployed.add(call.to)
        else:
            await self.require(call.contract)
        try:
            results = call.function.outputs.decode(output)
        except (DecodingError, ValueError, OverflowError) as error:
            raise ChainError(
                f"{call.to} does not answer as {call.contract.name} does. Check the address."
            ) from error
        return results if len(results) > 1 else next(iter(results.values()), None)

    async def estimate_gas(self, call: Call, sender: str) -> int:
        """Simulate a transaction. Raises `Reverted`."""
        if call.contract:
            await self.require(call.contract)  # a call to nothing succeeds, and its value is lost
        return await self._simulate(_integer, "eth_estimateGas", call, sender)

    async def require(self, contract: Contract) -> None:
        if contract.address not in self._deployed and not await self.code(contract.address):
            raise NotDeployed(
                f"There is no {contract.name} at {contract.address} on {self.network.name}. "
                "Check the network, or run `promus deploy`."
            )
        self._deployed.add(contract.address)

    async def events(
        self, contract: Contract, name: str, first: BlockId, last: BlockId, /, **indexed: Any
    ) -> list[Event]:
        """Events in one range of blocks, both ends included, by their indexed arguments."""
        wanted = LogFilter.of(contract, name, **indexed)
        return contract.events(name, await self.logs(wanted, first, last))

    async def logs(self, wanted: LogFilter, first: BlockId, last: BlockId) -> list[Log]:
        """One query, both ends included. A `LogFollower` copes with ranges that a node refuses."""
        return await self._ask(
            lambda logs: [Log.from_rpc(log) for log in logs if not log.get("removed")],
            "eth_getLogs",
            wanted.to_rpc() | {"fromBlock": _block(first), "toBlock": _block(last)},
        )

    async def top_up(self, address: str, balance: int = 100 * ETHER) -> None:
        """If this network has a faucet, see that `address` holds at least `balance`."""
        if self.network.faucet and (short := balance - await self.balance(address)) > 0:
            await self.request("anvil_addBalance", address, hex(short))

    async def _verify(self) -> None:
        found = self._parse(_integer, "eth_chainId", await self._retrying("eth_chainId", ()))
        if found != self.network.chain_id:
            raise ChainError(
                f"{self._endpoint.label} serves chain {found}, but {self.network.name} is chain "
                f"{self.network.chain_id}. Correct {self.network.rpc_variable}, "
                "or choose the other network."
            )
        self._verified = True

    async def _simulate(
        self, parse: Callable[[Any], T], method: str, call: Call, sender: str | None, *more: str
    ) -> T:
        message = {"to": call.to, "data": to_hex(call.data), "value": hex(call.value)}
        if sender:
            message["from"] = sender
        try:
            return await self._ask(parse, method, message, *more)
        except RpcError as error:
            raise as_revert(error, call) or error from None

    async def _ask(self, parse: Callable[[Any], T], method: str, *params: Any) -> T:
        return self._parse(parse, method, await self.request(method, *params))

    def _parse(self, parse: Callable[[Any], T], method: str, result: Any) -> T:
        try:
            return parse(result)
        except (AttributeError, LookupError, TypeError, ValueError, DecodingError) as error:
            raise Unreachable(
                f"{self._endpoint.label} gave a malformed answer to {method}. "
                f"Set {self.network.rpc_variable} to another endpoint."
            ) from error

    async def _retrying(self, method: str, params: Sequence[Any]) -> Any:
        for pause in self._retry_pauses:
            try:
                return await self._once(method, params)
            except Unreachable:
                await asyncio.sleep(pause)
        return await self._once(method, params)

    async def _once(self, method: str, params: Sequence[Any]) -> Any:
        reply = await self._endpoint.request(method, params)
        if not (failure := reply.get("error")):
            return reply.get("result")
        reason = one_line(failure["message"])
        message = f"{self._endpoint.label} refused {method}: {reason}."
        error = RpcError(message, code=failure.get("code"), reason=reason, data=failure.get("data"))
        if error.code == 429 or (error.says(*_RATE_LIMITED) and not error.says("revert")):
            variable = self.network.rpc_variable
            raise RateLimited(f"{message} Wait, or set {variable} to another endpoint.")
        raise error


def _integer(quantity: str) -> int:
    return int(quantity, 16)


def _block(block: BlockId) -> str:
    return hex(block) if isinstance(block, int) else block


def _optional(parse: Callable[[Any], T]) -> Callable[[Any], T | None]:
    return lambda result: None if result is None else parse(result)
