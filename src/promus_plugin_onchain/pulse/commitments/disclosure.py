"""One commitment's reasoning, in a form that anyone can check against the chain."""

import codecs
from typing import Annotated, Self

import msgspec

from promus_core import Config
from promus_core.chain import from_hex
from promus_core.devnet import open_chain
from promus_core.storage import digest_of
from promus_plugin_onchain.pulse.commitments.commitment import Commitment
from promus_plugin_onchain.pulse.commitments.records import Records
from promus_plugin_onchain.pulse.commitments.sealing import open_reasoning
from promus_plugin_onchain.pulse.errors import PulseError

Hex = Annotated[str, msgspec.Meta(pattern=r"\A0x(?:[0-9a-fA-F]{2})*\Z")]


class Disclosure(msgspec.Struct, frozen=True):
    """It gives away neither the nonce nor any other record."""

    chain_id: int
    id: int
    reasoning: str
    key: Hex
    block: Hex

    @classmethod
    def parse(cls, data: bytes) -> Self:
        try:
            return msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=cls)
        except (ValueError, RecursionError) as error:
            raise PulseError(
                "That is no disclosure. Give what `promus pulse disclose --json` printed."
            ) from error


async def verify_disclosure(config: Config, disclosure: Disclosure) -> Commitment:
    """The commitment, if this very reasoning was fixed when it was made. Otherwise it raises."""
    async with open_chain(config, disclosure.chain_id) as chain:
        commitment = await Records(chain).get(disclosure.id)
    block = from_hex(disclosure.block)
    is_true = digest_of(block) == commitment.reasoning_digest and disclosure.reasoning == (
        open_reasoning(block, from_hex(disclosure.key), commitment.intent_hash)
    )
    if not is_true:
        raise PulseError(f"That is not the reasoning of commitment {commitment.id}. Distrust it.")
    return commitment
