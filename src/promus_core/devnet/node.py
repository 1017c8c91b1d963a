"""The JSON-RPC methods."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from eth.abc import StateAPI
from eth.exceptions import PyEVMError
from eth_typing import Address
from eth_utils.exceptions import ValidationError

from promus_core.chain import DEVNET, from_hex, to_hex
from promus_core.devnet import evm, shapes
from promus_core.devnet.evm import Message, Refusal
from promus_core.devnet.history import Head, History, Json
from promus_core.devnet.miner import Miner

_LONGEST_FEE_HISTORY = 1024
_BAD_PARAMETERS = (AttributeError, LookupError, OverflowError, TypeError, ValueError)


class Node:
    def __init__(self, path: Path) -> None:
        self._history = History(path)
        self._file = path.stat()
        self.miner = Miner(self._history)
        self.miner.install_contracts()
        self._methods: dict[str, Callable[..., Any]] = {
            "web3_clientVersion": lambda: "promus-devnet",
            "net_version": lambda: str(DEVNET.chain_id),
            "eth_chainId": lambda: hex(DEVNET.chain_id),
            "eth_syncing": lambda: False,
            "eth_accounts": list,
            "eth_gasPrice": lambda: hex(evm.BASE_FEE),
            "eth_maxPriorityFeePerGas": lambda: hex(0),
            "eth_feeHistory": self._fee_history,
            "eth_blockNumber": lambda: hex(self._history.latest().number),
            "eth_getBlockByNumber": self._block,
            "eth_getBlockByHash": self._block,
            "eth_getBlockReceipts": self._block_receipts,
            "eth_getTransactionByHash": lambda key: self._history.signed(_bytes(key, 32)),
            "eth_getTransactionReceipt": lambda key: self._history.receipt(_bytes(key, 32)),
            "eth_getLogs": self._logs,
            "eth_getBalance": self._balance,
            "eth_getTransactionCount": self._nonce,
            "eth_getCode": self._code,
            "eth_getStorageAt": self._storage,
            "eth_call": self._call,
            "eth_estimateGas": self._estimate_gas,
            "eth_sendRawTransaction": lambda raw: to_hex(self.miner.send(from_hex(raw))),
            # Under anvil's name, so that one script can fund an account on either.
            "anvil_addBalance": lambda to, wei: self.miner.credit(_address(to), _quantity(wei)),
            "evm_mine": lambda: hex(self.miner.advance(0)),
        }

    def answer(self, method: str, params: Sequence[Any]) -> Json:
        if method not in self._methods:
            return {"error": Refusal(f"the method {method} does not exist", -32601).error}
        try:
            return {"result": self._methods[method](*params)}
        except Refusal as refusal:
            return {"error": refusal.error}
        except (ValidationError, PyEVMError) as error:
            return {"error": Refusal(str(error)).error}
        except _BAD_PARAMETERS as error:
            return {"error": Refusal(f"invalid params: {error}", -32602).error}

    def was_erased(self) -> bool:
        try:
            return not os.path.samestat(self._file, self._history.path.stat())
        except FileNotFoundError:
            return True

    def close(self) -> None:
        self._history.close()

    def _find(self, block: Any) -> Head | None:
        """By tag, number or hash, or as EIP-1898 writes them. Every block is final at once."""
        if isinstance(block, dict):
            block = block.get("blockHash") or block["blockNumber"]
        if block in (None, "latest", "pending", "safe", "finalized"):
            return self._history.latest()
        if block == "earliest":
            return self._history.head(0)
        is_hash = isinstance(block, str) and len(block) == 66
        return self._history.head(from_hex(block) if is_hash else _quantity(block))

    def _head(self, block: Any) -> Head:
        if not (head := self._find(block)):
            raise Refusal("header not found")
        return evm.after(head) if block == "pending" else head

    def _state(self, block: Any) -> StateAPI:
        return evm.state_at(self._history, self._head(block))

    def _balance(self, address: str, block: Any = None) -> str:
        return hex(self._state(block).get_balance(_address(address)))

    def _nonce(self, address: str, block: Any = None) -> str:
        return hex(self._state(block).get_nonce(_address(address)))

    def _code(self, address: str, block: Any = None) -> str:
        return to_hex(self._state(block).get_code(_address(address)))

    def _storage(self, address: str, slot: str, block: Any = None) -> str:
        value = self._state(block).get_storage(_address(address), _quantity(slot))
        return to_hex(value.to_bytes(32))

    def _call(self, call: Json, block: Any = None) -> str:
        return to_hex(evm.output_of(evm.simulate(self._state(block), _message(call))))

    def _estimate_gas(self, call: Json, block: Any = None) -> str:
        return hex(evm.estimate_gas(self._history, self._head(block or "pending"), _message(call)))

    def _block(self, block: Any, full: bool = False) -> Json | None:
        if not (head := self._find(block)):
            return None
        found = self._history.block(head.number)
        if block == "pending":
            return shapes.pending_block(found, evm.after(head).timestamp)
        if full:
            found["transactions"] = [
                self._history.signed(from_hex(key)) for key in found["transactions"]
            ]
        return found

    def _block_receipts(self, block: Any) -> list[Json] | None:
        if not (found := self._block(block)):
            return None
        return [self._history.receipt(from_hex(key)) for key in found["transactions"]]

    def _logs(self, query: Json) -> list[Json]:
        if block_hash := query.get("blockHash"):
            first = last = self._head(block_hash).number
        else:
            first, last = self._number(query.get("fromBlock")), self._number(query.get("toBlock"))
        topics = [_choices(topic, 32) for topic in query.get("topics") or ()]
        if first > last or len(topics) > 4:
            raise Refusal("invalid block range params" if first > last else "too many topics")
        return self._history.logs(first, last, _choices(query.get("address"), 20), topics)

    def _number(self, block: Any) -> int:
        head = self._find(block)
        return head.number if head else _quantity(block)

    def _fee_history(self, count: Any, newest: Any, percentiles: Sequence[float] = ()) -> Json:
        last = min(self._head(newest).number, self._history.latest().number)
        first = max(last + 1 - min(_quantity(count), _LONGEST_FEE_HISTORY), 0)
        mined = [self._block_receipts(number) or [] for number in range(first, last + 1)]
        gas = [sum(int(each["gasUsed"], 16) for each in block) for block in mined]
        tips = [
            sum(int(each["effectiveGasPrice"], 16) - evm.BASE_FEE for each in block)
            for block in mined
        ]
        return {
            "oldestBlock": hex(first),
            "baseFeePerGas": [hex(evm.BASE_FEE)] * (len(mined) + 1),
            "gasUsedRatio": [used / evm.GAS_LIMIT for used in gas],
            "reward": [[hex(tip)] * len(percentiles or ()) for tip in tips],
        }


def _message(call: Json) -> Message:
    return Message(
        to=_address(call["to"]) if call.get("to") else b"",
        data=from_hex(call.get("input") or call.get("data") or ""),
        sender=_address(call["from"]) if call.get("from") else evm.NOBODY,
        value=_quantity(call.get("value") or 0),
        gas=min(_quantity(call.get("gas") or 0) or evm.GAS_LIMIT, evm.GAS_LIMIT),
        access_list=tuple(
            (_address(entry["address"]), tuple(map(_quantity, entry["storageKeys"])))
            for entry in call.get("accessList") or ()
        ),
    )


def _quantity(value: str | int) -> int:
    number = value if isinstance(value, int) else int(value, 16)
    if not 0 <= number < 2**256:
        raise ValueError("a number is out of range")
    return number


def _bytes(text: str, length: int) -> bytes:
    if len(data := from_hex(text)) != length:
        raise ValueError(f"expected {length} bytes, not {len(data)}")
    return data


def _address(text: str) -> Address:
    return Address(_bytes(text, 20))


def _choices(value: str | list[str | None] | None, length: int) -> list[str]:
    choices = value if isinstance(value, list) else [value]
    if None in choices:
        return []
    return [to_hex(_bytes(choice, length)) for choice in choices if choice is not None]
