"""py-evm's objects as the JSON that nodes give."""

from typing import Any

import rlp  # type: ignore[import-untyped]
from eth.abc import BlockHeaderAPI, ComputationAPI, SignedTransactionAPI

from promus_core.chain import to_hex
from promus_core.devnet.history import Json

_HEADER_FIELDS = {
    "hash": "hash",
    "parentHash": "parent_hash",
    "sha3Uncles": "uncles_hash",
    "miner": "coinbase",
    "stateRoot": "state_root",
    "transactionsRoot": "transaction_root",
    "receiptsRoot": "receipt_root",
    "difficulty": "difficulty",
    "number": "block_number",
    "gasLimit": "gas_limit",
    "gasUsed": "gas_used",
    "timestamp": "timestamp",
    "extraData": "extra_data",
    "mixHash": "mix_hash",
    "nonce": "nonce",
    "baseFeePerGas": "base_fee_per_gas",
    "withdrawalsRoot": "withdrawals_root",
    "blobGasUsed": "blob_gas_used",
    "excessBlobGas": "excess_blob_gas",
    "parentBeaconBlockRoot": "parent_beacon_block_root",
    "requestsHash": "requests_hash",
}
_DYNAMIC_FEES, _SET_CODE = 2, 4


def block(header: BlockHeaderAPI, signed: SignedTransactionAPI | None) -> Json:
    transactions = [signed] if signed else []
    return _hexed(
        {name: getattr(header, field) for name, field in _HEADER_FIELDS.items()},
        logsBloom=header.bloom.to_bytes(256),
        size=len(rlp.encode([header, transactions, [], []])),
        transactions=[each.hash for each in transactions],
        uncles=[],
        withdrawals=[],
    )


def pending_block(latest: Json, timestamp: int) -> Json:
    """It is empty, since a transaction is mined as it arrives."""
    return latest | {
        "number": hex(int(latest["number"], 16) + 1),
        "hash": None,
        "parentHash": latest["hash"],
        "timestamp": hex(timestamp),
        "gasUsed": hex(0),
        "transactions": [],
    }


def transaction(header: BlockHeaderAPI, signed: Any, price: int) -> Json:
    kind = signed.type_id or 0
    fields = {name: getattr(signed, name) for name in ("hash", "nonce", "gas", "value", "r", "s")}
    fields |= {"input": signed.data, "gasPrice": price, "chainId": signed.chain_id}
    if kind:
        fields["v"] = fields["yParity"] = signed.y_parity
        fields["accessList"] = [
            {"address": address, "storageKeys": [slot.to_bytes(32) for slot in slots]}
            for address, slots in signed.access_list
        ]
    else:
        fields["v"] = signed.v
    if kind >= _DYNAMIC_FEES:
        fields["maxFeePerGas"] = signed.max_fee_per_gas
        fields["maxPriorityFeePerGas"] = signed.max_priority_fee_per_gas
    if kind == _SET_CODE:
        names = ("chainId", "address", "nonce", "yParity", "r", "s")
        fields["authorizationList"] = [
            dict(zip(names, authorization, strict=True))
            for authorization in signed.authorization_list
        ]
    return _hexed(fields | _place(header) | _parties(signed))


def receipt(
    header: BlockHeaderAPI, signed: SignedTransactionAPI, price: int, computation: ComputationAPI
) -> Json:
    place = _place(header) | {"transactionHash": signed.hash}
    logs = [
        {"address": address, "topics": [topic.to_bytes(32) for topic in topics], "data": data}
        | {"logIndex": index, "blockTimestamp": header.timestamp, "removed": False, **place}
        for index, (address, topics, data) in enumerate(computation.get_log_entries())
    ]
    return _hexed(
        place | _parties(signed),
        status=int(computation.is_success),
        gasUsed=header.gas_used,
        cumulativeGasUsed=header.gas_used,
        effectiveGasPrice=price,
        contractAddress=None if signed.to else computation.msg.storage_address,
        logs=logs,
        logsBloom=header.bloom.to_bytes(256),
    )


def _place(header: BlockHeaderAPI) -> Json:
    return {"blockHash": header.hash, "blockNumber": header.block_number, "transactionIndex": 0}


def _parties(signed: SignedTransactionAPI) -> Json:
    return {"from": signed.sender, "to": signed.to or None, "type": signed.type_id or 0}


def _hexed(fields: Json, **more: Any) -> Json:
    return {name: _hex(value) for name, value in (fields | more).items()}


def _hex(value: Any) -> Any:
    match value:
        case bool() | None:
            return value
        case int():
            return hex(value)
        case bytes():
            return to_hex(value)
        case dict():
            return _hexed(value)
        case _:
            return [_hex(item) for item in value]
