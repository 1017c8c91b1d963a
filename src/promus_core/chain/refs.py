"""The reference that names an agent's token on any chain."""

import re
from typing import Self

import attrs

from promus_core.chain.contracts import AGENT_NFT, Contract
from promus_core.chain.networks import find_network
from promus_core.chain.values import parse_address
from promus_core.config import Settings
from promus_core.errors import ConfigError

_FULL = re.compile(r"eip155:([0-9]{1,20}):([^/]*)/([0-9]{1,78})", re.IGNORECASE)
_SHORT = re.compile(r"(?!eip155:)([\w.-]{1,64}):([0-9]{1,78})", re.IGNORECASE)
_FORMS = "Write eip155:<chain>:<contract>/<token> or <network>:<token>, as `promus status` shows."


@attrs.frozen
class Ref:
    chain_id: int
    contract: str = attrs.field(converter=parse_address)
    token: int

    def __str__(self) -> str:
        return f"eip155:{self.chain_id}:{self.contract}/{self.token}"

    @property
    def nft(self) -> Contract:
        return AGENT_NFT.at(self.contract)

    @classmethod
    def parse(cls, text: str, config: Settings | None = None) -> Self:
        """Read either form. `config` adds its networks to those that the short form may name."""
        text = text.strip()
        if full := _FULL.fullmatch(text):
            try:
                ref = cls(int(full[1]), full[2], int(full[3]))
            except ConfigError as error:
                raise ConfigError(f"The reference's contract is wrong. {error}") from error
        elif short := _SHORT.fullmatch(text):
            network = find_network(config or Settings(), short[1])
            ref = cls(network.chain_id, AGENT_NFT.address, int(short[2]))
        else:
            shown = repr(text) if len(text) < 64 else "That"  # 64 digits may be a pasted key
            raise ConfigError(f"{shown} is not an agent's reference. {_FORMS}")
        if not (ref.chain_id and 0 < ref.token < 2**256):
            raise ConfigError(f"{text!r} names no token: chain ids and tokens count from 1.")
        return ref
