"""What a node's answers prove about a transaction. Any one answer may be stale or lost."""

from enum import Enum, auto
from typing import Any

from promus_core.chain import Chain, RpcError, to_hex
from promus_core.errors import ChainError

_KNOWN = ("already known", "alreadyknown", "already imported", "known transaction")
_NONCE_USED = ("nonce too low", "nonce has already been used", "oldnonce")
_NONCE_WANTED = ("replacement transaction underpriced", "replacement underpriced")
NO_FUNDS = ("insufficient funds", "insufficientfunds", "outoffunds", "insufficient balance")
TOO_CHEAP = ("less than block base fee", "underpriced")
_REFUSED = (
    *NO_FUNDS,
    *TOO_CHEAP,
    "intrinsic gas too",
    "exceeds block gas limit",
    "exceeds the configured cap",
    "gas limit too high",
    "nonce too high",
    "oversized data",
    "invalid sender",
    "invalid chain id",
    "transaction type not supported",
)


class Answer(Enum):
    HELD = auto()
    NONCE_USED = auto()
    """A mined transaction has this nonce, and it may be this very one."""
    NONCE_WANTED = auto()
    """A different transaction is waiting with this nonce."""
    REFUSED = auto()
    UNKNOWN = auto()
    """No answer, or an error that a gateway might give after it has passed the bytes on."""


async def broadcast(chain: Chain, signed: bytes) -> tuple[Answer, ChainError | None]:
    try:
        await chain.request("eth_sendRawTransaction", to_hex(signed))
    except RpcError as error:
        for phrases, answer in (
            (_NONCE_USED, Answer.NONCE_USED),
            (_NONCE_WANTED, Answer.NONCE_WANTED),
            (_KNOWN, Answer.HELD),
            (_REFUSED, Answer.REFUSED),
        ):
            if error.says(*phrases):
                return answer, error
        return Answer.UNKNOWN, error
    except ChainError as error:
        return Answer.UNKNOWN, error
    return Answer.HELD, None


async def transaction_that_used(chain: Chain, address: str, nonce: int) -> dict[str, Any] | None:
    """None if the node does not show one: it may lag, or keep no state that old.

    A missing receipt proves nothing, and nor does a count of nonces: a node that is making a
    block can answer from the next one's state. Only the transaction itself does.
    """

    async def is_used_by(number: int) -> bool:
        return number >= 0 and await chain.nonce(address, number) > nonce

    try:
        used, step = await chain.block_number(), 1
        if not await is_used_by(used):
            return None
        while await is_used_by(used - step):
            used, step = used - step, step * 2
        unused = used - step
        while used - unused > 1:
            middle = (used + unused) // 2
            used, unused = (middle, unused) if await is_used_by(middle) else (used, middle)
        block = await chain.request("eth_getBlockByNumber", hex(used), True)
    except RpcError:
        return None
    for mined in block["transactions"] if block else ():
        if (mined.get("from", "").lower(), mined.get("nonce")) == (address.lower(), hex(nonce)):
            return dict(mined)
    return None
