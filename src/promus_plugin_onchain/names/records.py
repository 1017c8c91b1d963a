"""The records of an agent's name, and how a resolver reads and writes each."""

from typing import Any

import attrs

from promus_core.chain import Call, Chain, Contract, Ref, from_hex, parse_function, to_hex
from promus_core.naming import TOKEN_RECORD, Ens, ListingId
from promus_plugin_onchain.cards import AgentCard, clean, parse_cid

_IPFS = b"\xe3\x01"
_ETHER_COIN = 60
_RESOLVER_ABI = [
    parse_function(signature)
    for signature in (
        "text(bytes32,string)(bytes)",  # what is there now need not be UTF-8
        "addr(bytes32,uint256)(bytes)",
        "contenthash(bytes32)(bytes)",
        "setText(bytes32,string,string)",
        "setAddr(bytes32,uint256,bytes)",
        "setContenthash(bytes32,bytes)",
        "multicall(bytes[])",
    )
]


def interoperable(chain_id: int, address: str) -> str:
    """An EVM address with its chain, as ERC-7930 writes it."""
    chain = chain_id.to_bytes((chain_id.bit_length() + 7) // 8)
    return to_hex(b"\0\1\0\0" + bytes([len(chain)]) + chain + b"\x14" + from_hex(address))


def registration_key(listing: ListingId) -> str:
    """The text record in which a name confirms a listing, by ENSIP-25."""
    registry = interoperable(listing.chain_id, listing.registry)
    return f"agent-registration[{registry}][{listing.number}]"


def content_hash(place: str) -> bytes:
    """The ERC-1577 form of a CID or an `ipfs://` URL."""
    return _IPFS + parse_cid(place.strip().removeprefix("ipfs://").rstrip("/")).to_bytes()


@attrs.frozen
class Record:
    label: str
    getter: str
    keys: tuple[Any, ...]
    value: bytes

    def shown(self, value: bytes) -> str:
        if self.getter == "text":
            return clean(value.decode(errors="replace"), 1024)
        return to_hex(value) if value else ""

    def cleared(self) -> "Record":
        # Most resolvers take nothing but 20 bytes for the plain address.
        return attrs.evolve(self, value=bytes(20) if self.keys == (_ETHER_COIN,) else b"")


def binding_records(ens: Ens, ref: Ref, listing: ListingId, wallet: str) -> list[Record]:
    """Those that say which agent the name is, and where to pay it."""
    records = [Record("address", "addr", (_ETHER_COIN,), from_hex(wallet))]
    if coin := ens.coin_type(ref.chain_id):
        records.append(
            Record(f"address on chain {ref.chain_id}", "addr", (coin,), from_hex(wallet))
        )
    return [*records, _text(TOKEN_RECORD, str(ref)), _text(registration_key(listing), "1")]


def text_records(texts: dict[str, str]) -> list[Record]:
    return [_text(key, value) for key, value in texts.items()]


def profile_records(card: AgentCard) -> list[Record]:
    texts = {"name": card.name, "description": card.description, "avatar": card.icon_url}
    return text_records(texts)


def content_record(place: str | None) -> Record:
    return Record("contenthash", "contenthash", (), content_hash(place) if place else b"")


class Resolver:
    """One name's records in one resolver."""

    def __init__(self, chain: Chain, address: str, node: bytes) -> None:
        self._chain = chain
        self._contract = Contract("ENS resolver", address, _RESOLVER_ABI)
        self._node = node

    async def read(self, record: Record) -> bytes:
        call = self._contract.call(record.getter, self._node, *record.keys)
        return bytes(await self._chain.read(call))

    def write(self, records: list[Record]) -> Call:
        """All in one transaction."""
        calls = [
            self._contract.call(
                f"set{each.getter.capitalize()}",
                self._node,
                *each.keys,
                each.value.decode() if each.getter == "text" else each.value,
            )
            for each in records
        ]
        return self._contract.call("multicall", [call.data for call in calls])


def _text(key: str, value: str) -> Record:
    return Record(key, "text", (key,), value.encode())
