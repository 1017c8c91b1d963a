"""What a mined transaction left behind."""

from binascii import a2b_hex
from typing import Any, Self

import attrs
import msgspec

from promus_core.chain.values import checksummed


class Log(msgspec.Struct, frozen=True, gc=False):
    """A struct, which is much quicker to build: a listener may catch up on tens of thousands."""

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
            checksummed(log["address"]),
            tuple([a2b_hex(topic[2:]) for topic in log["topics"]]),
            a2b_hex(log["data"][2:]),
            int(log["blockNumber"], 16),
            log["blockHash"],
            log["transactionHash"],
            int(log["logIndex"], 16),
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
