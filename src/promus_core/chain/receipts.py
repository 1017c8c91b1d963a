"""What a mined transaction left behind."""

from typing import Any, Self

import attrs

from promus_core.chain.values import checksummed, from_hex


@attrs.frozen
class Log:
    address: str
    topics: tuple[bytes, ...]
    data: bytes
    block: int
    block_hash: str
    transaction: str
    index: int

    @classmethod
    def from_rpc(cls, log: dict[str, Any]) -> Self:
        return cls(
            address=checksummed(log["address"]),
            topics=tuple(map(from_hex, log["topics"])),
            data=from_hex(log["data"]),
            block=int(log["blockNumber"], 16),
            block_hash=log["blockHash"],
            transaction=log["transactionHash"],
            index=int(log["logIndex"], 16),
        )


@attrs.frozen
class Receipt:
    hash: str
    succeeded: bool
    block: int
    block_hash: str
    gas_used: int
    gas_price: int
    logs: tuple[Log, ...]

    @property
    def fee(self) -> int:
        return self.gas_used * self.gas_price

    @classmethod
    def from_rpc(cls, receipt: dict[str, Any]) -> Self:
        return cls(
            hash=receipt["transactionHash"],
            succeeded=int(receipt["status"], 16) == 1,
            block=int(receipt["blockNumber"], 16),
            block_hash=receipt["blockHash"],
            gas_used=int(receipt["gasUsed"], 16),
            gas_price=int(receipt["effectiveGasPrice"], 16),
            logs=tuple(map(Log.from_rpc, receipt["logs"])),
        )
