"""Makes blocks, one for each transaction, at once. SQLite's write lock orders them."""

from collections.abc import Callable
from typing import Any

import attrs
import rlp  # type: ignore[import-untyped]
from eth.abc import BlockHeaderAPI, ComputationAPI, SignedTransactionAPI, StateAPI
from eth.constants import BLANK_ROOT_HASH
from eth.db.trie import make_trie_root_and_nodes
from eth.exceptions import PyEVMError
from eth.vm.forks.prague import PragueVM
from eth.vm.forks.prague.blocks import PragueBlockHeader
from eth_keys.exceptions import BadSignature
from eth_typing import Address
from eth_utils.exceptions import ValidationError

from promus_core.chain import DEPLOYER, DEVNET, from_hex, suite_of
from promus_core.devnet import evm, shapes
from promus_core.devnet.evm import Message, Refusal
from promus_core.devnet.history import Head, History

_DEPLOYER_CODE = bytes.fromhex(
    f"7f{'ff' * 31}e03601600081602082378035828234f58015156039578182fd5b8082525050506014600cf3"
)
_BEFORE_GENESIS = Head(-1, bytes(32), BLANK_ROOT_HASH, 0, 0)
_LARGEST_TRANSACTION = 128 * 1024
_BLOB_TRANSACTION = 3


class Miner:
    def __init__(self, history: History) -> None:
        self._history = history

    def install_contracts(self) -> None:
        """Make the first block; or, after an upgrade, a block with the contracts that are new."""
        if self._history.is_empty() or not _is_whole(evm.state_at(self._history, self._parent())):
            self._change(_install)

    def credit(self, address: bytes, wei: int) -> None:
        self._change(lambda state: state.delta_balance(Address(address), wei))

    def advance(self, seconds: int) -> int:
        return self._change(lambda _state: None, seconds).timestamp

    def send(self, raw: bytes) -> bytes:
        transaction = _decode(raw)
        with self._history.transaction():
            if self._history.signed(transaction.hash):
                raise Refusal("already known")
            parent = self._parent()
            head = evm.after(parent)
            state = evm.state_at(self._history, head, evm.BASE_FEE)
            self._seal(parent, head, state, (transaction, evm.execute(state, transaction)))
        return transaction.hash

    def _parent(self) -> Head:
        return _BEFORE_GENESIS if self._history.is_empty() else self._history.latest()

    def _change(self, change: Callable[[StateAPI], None], skip: int = 0) -> Head:
        with self._history.transaction():
            parent = self._parent()
            head = evm.after(parent, skip)
            state = evm.state_at(self._history, head)
            change(state)
            self._seal(parent, head, state, None)
        return head

    def _seal(
        self,
        parent: Head,
        head: Head,
        state: StateAPI,
        executed: tuple[SignedTransactionAPI, ComputationAPI] | None,
    ) -> None:
        state.persist()
        fields: dict[str, Any] = {
            "parent_hash": parent.hash,
            "block_number": head.number,
            "timestamp": head.timestamp,
            "state_root": state.state_root,
            "difficulty": 0,
            "nonce": bytes(8),
            "gas_limit": evm.GAS_LIMIT,
            "base_fee_per_gas": evm.BASE_FEE,
        }
        header: BlockHeaderAPI = PragueBlockHeader(**fields)
        mined = None
        if executed:
            transaction, computation = executed
            receipt = PragueVM.make_receipt(header, transaction, computation, state)
            header = header.copy(
                gas_used=receipt.gas_used,
                bloom=receipt.bloom,
                transaction_root=make_trie_root_and_nodes((transaction,))[0],
                receipt_root=make_trie_root_and_nodes((receipt,))[0],
            )
            price = state.get_gas_price(transaction)
            mined = (
                bytes(transaction.hash),
                shapes.transaction(header, transaction, price),
                shapes.receipt(header, transaction, price, computation),
            )
        sealed = attrs.evolve(head, hash=header.hash, state_root=header.state_root)
        self._history.append(sealed, shapes.block(header, executed and executed[0]), mined)


def _missing(state: StateAPI) -> list[Message]:
    return [
        Message(from_hex(DEPLOYER), contract.artifact.deployment.data)
        for contract in suite_of(DEVNET).own
        if contract.artifact and not state.get_code(Address(from_hex(contract.address)))
    ]


def _placed_code() -> dict[Address, bytes]:
    """What no transaction could put at its address."""
    placed = {DEPLOYER: _DEPLOYER_CODE, **suite_of(DEVNET).stand_ins}
    return {Address(from_hex(address)): code for address, code in placed.items()}


def _is_whole(state: StateAPI) -> bool:
    # Any code will do, or two versions that share a devnet would replace each other's for ever.
    return all(map(state.get_code, _placed_code())) and not _missing(state)


def _install(state: StateAPI) -> None:
    for address, code in _placed_code().items():
        state.set_code(address, code)
    for deployment in _missing(state):
        state.lock_changes()
        evm.output_of(evm.simulate(state, deployment))


def _decode(raw: bytes) -> SignedTransactionAPI:
    if len(raw) > _LARGEST_TRANSACTION:
        raise Refusal("oversized data")
    try:
        transaction = PragueVM.get_transaction_builder().decode(raw)
        if transaction.type_id == _BLOB_TRANSACTION:
            raise Refusal("transaction type not supported")
        if transaction.chain_id not in (None, DEVNET.chain_id):
            raise Refusal(f"invalid chain id: have {transaction.chain_id} want {DEVNET.chain_id}")
        transaction.check_signature_validity()
    except (rlp.RLPException, PyEVMError, ValidationError, BadSignature) as error:
        raise Refusal(f"invalid transaction: {error}") from error
    return transaction
