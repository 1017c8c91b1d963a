"""The slots of other projects' tokens."""

from contextlib import suppress
from typing import Any

import attrs
from eth_abi.exceptions import DecodingError

from promus_core.chain import Call, Chain, Ref, Reverted, build_call
from promus_core.errors import IdentityError

TYPESCRIPT = "promus-typescript"

_MOST_SLOTS = 256
_READERS = {TYPESCRIPT: "getIntelligentData", "erc-7857": "intelligentDataOf"}


@attrs.frozen
class ForeignToken:
    """`slots` are pairs of a description, which the token's maker chose, and a hash."""

    standard: str
    owner: str
    slots: list[tuple[str, bytes]]


async def read_foreign(chain: Chain, ref: Ref) -> ForeignToken:
    if await chain.code(ref.contract):
        for standard, function in _READERS.items():
            with suppress(Reverted, DecodingError, OverflowError, ValueError):
                slots = await _ask(chain, ref, f"{function}(uint256)((string name,bytes32 hash)[])")
                owner = await _ask(chain, ref, "ownerOf(uint256)(address)")
                if len(slots) > _MOST_SLOTS:
                    raise IdentityError(f"{ref} has over {_MOST_SLOTS} slots. Use an explorer.")
                return ForeignToken(standard, owner, [(s["name"], s["hash"]) for s in slots])
    raise IdentityError(
        f"There is no ERC-7857 or TypeScript Promus token {ref} on {chain.network.name}. "
        "Check the reference and the network."
    )


async def _ask(chain: Chain, ref: Ref, signature: str) -> Any:
    """Decoded here, so that an answer of another shape is told apart from an outage."""
    call = build_call(ref.contract, signature, [ref.token])
    assert call.function
    [answer] = call.function.outputs.decode(await chain.read(Call(call.to, call.data))).values()
    return answer
