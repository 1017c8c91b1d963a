"""Runs code under Prague's rules, and fails in the words that geth uses."""

import time
from typing import Any

import attrs
from eth.abc import ComputationAPI, SignedTransactionAPI, StateAPI
from eth.db.atomic import AtomicDB
from eth.exceptions import OutOfGas, Revert
from eth.vm.execution_context import ExecutionContext
from eth.vm.forks.prague import PragueVM
from eth.vm.forks.prague.state import PragueState, PragueTransactionExecutor
from eth.vm.spoof import SpoofTransaction
from eth_typing import Address, BlockNumber, Hash32

from promus_core.chain import DEVNET, GWEI, to_hex
from promus_core.devnet.history import Head, History, Nodes

BASE_FEE = GWEI // 10
GAS_LIMIT = 30_000_000
NOBODY = Address(bytes(20))

_CALL_STIPEND = 2300
_ESTIMATE_TOLERANCE = 1.015


class Refusal(Exception):
    """A JSON-RPC error."""

    def __init__(self, message: str, code: int = -32000, data: bytes | None = None) -> None:
        super().__init__(message)
        self.error: dict[str, Any] = {"code": code, "message": message}
        if data is not None:
            self.error["data"] = to_hex(data)


@attrs.frozen
class Message:
    """A transaction that nobody signed. An empty `to` creates a contract."""

    to: bytes
    data: bytes = b""
    sender: bytes = NOBODY
    value: int = 0
    gas: int = GAS_LIMIT
    access_list: tuple[tuple[bytes, tuple[int, ...]], ...] = ()


def after(parent: Head, skip: int = 0) -> Head:
    """The block that would follow. It may share a second, so bursts do not push time ahead."""
    ahead = parent.clock_ahead + skip
    timestamp = max(int(time.time()) + ahead, parent.timestamp + skip)
    return Head(parent.number + 1, b"", parent.state_root, timestamp, ahead)


def state_at(history: History, head: Head, base_fee: int = 0) -> StateAPI:
    """Changes to it stay in memory until it is persisted."""
    context = ExecutionContext(
        coinbase=NOBODY,
        timestamp=head.timestamp,
        block_number=BlockNumber(head.number),
        difficulty=0,
        mix_hash=Hash32(bytes(32)),
        gas_limit=GAS_LIMIT,
        prev_hashes=map(Hash32, history.hashes_before(head.number)),
        chain_id=DEVNET.chain_id,
        base_fee_per_gas=base_fee,
        excess_blob_gas=0,
    )
    return PragueState(AtomicDB(Nodes(history)), context, Hash32(head.state_root))


def execute(state: StateAPI, transaction: SignedTransactionAPI) -> ComputationAPI:
    """Raises `Refusal` for a transaction that no block could hold."""
    sender = transaction.sender
    nonce, balance = state.get_nonce(sender), state.get_balance(sender)
    cost = transaction.value + transaction.gas * transaction.max_fee_per_gas
    floor = PragueTransactionExecutor.calc_data_floor_gas(transaction, 0, 0)
    least_gas = max(transaction.intrinsic_gas, floor)
    if transaction.nonce != nonce:
        side = "low" if transaction.nonce < nonce else "high"
        raise Refusal(f"nonce too {side}: next nonce {nonce}, tx nonce {transaction.nonce}")
    if transaction.gas > GAS_LIMIT:
        raise Refusal("exceeds block gas limit")
    if transaction.gas < least_gas:
        raise Refusal(f"intrinsic gas too low: have {transaction.gas}, want {least_gas}")
    if transaction.max_priority_fee_per_gas > transaction.max_fee_per_gas:
        raise Refusal("max priority fee per gas higher than max fee per gas")
    if transaction.max_fee_per_gas < state.base_fee:
        raise Refusal(f"max fee per gas less than block base fee: baseFee: {state.base_fee}")
    if balance < cost:
        raise Refusal(f"insufficient funds for gas * price + value: have {balance} want {cost}")
    return state.apply_transaction(transaction)


def simulate(state: StateAPI, message: Message) -> ComputationAPI:
    """Run a message for free, in a state whose base fee is zero."""
    builder: Any = PragueVM.get_transaction_builder()
    unsigned = builder.new_unsigned_dynamic_fee_transaction(
        chain_id=DEVNET.chain_id,
        nonce=state.get_nonce(Address(message.sender)),
        max_priority_fee_per_gas=0,
        max_fee_per_gas=0,
        gas=message.gas,
        to=message.to,
        value=message.value,
        data=message.data,
        access_list=message.access_list,
    )
    spoofed: Any = SpoofTransaction(unsigned, from_=message.sender)
    return execute(state, spoofed)


def output_of(computation: ComputationAPI) -> bytes:
    if computation.is_success:
        return computation.output
    if isinstance(computation.error, Revert):
        raise Refusal("execution reverted", 3, computation.output)
    if isinstance(computation.error, OutOfGas):
        raise Refusal("out of gas")
    raise Refusal(f"execution failed: {computation.error}")


def estimate_gas(history: History, head: Head, message: Message) -> int:
    """A limit that is known to be enough, found in two runs for all but unusual code."""

    def is_enough(gas: int) -> bool:
        try:
            return simulate(state_at(history, head), attrs.evolve(message, gas=gas)).is_success
        except Refusal:
            return False

    computation = simulate(state_at(history, head), message)
    output_of(computation)
    spent = message.gas - computation.get_gas_remaining()  # before refunds, which come too late
    # A call keeps back a 64th of its gas, and a store needs the stipend to be left.
    guess = (spent + _CALL_STIPEND) * 64 // 63 if computation.msg.code else spent
    low, high = spent, message.gas
    while guess < high and high > low * _ESTIMATE_TOLERANCE:
        if is_enough(guess):
            if low == spent:
                return guess
            high = guess
        else:
            low = guess + 1
        guess = min((low + high) // 2, low * 2)
    return high
