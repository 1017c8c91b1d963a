"""Contracts, their addresses on every chain, and calls to them."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import attrs
import msgspec
from eth_abi.exceptions import EncodingError
from eth_utils.crypto import keccak

from promus_core.chain.abi import Member
from promus_core.chain.receipts import Log
from promus_core.chain.values import checksummed, from_hex, one_line, parse_address
from promus_core.errors import ConfigError

DEPLOYER = "0x4e59b44847b379578588920cA78FbF26c0B4956C"
"""The deterministic deployment proxy. Its input is a salt followed by the creation code."""


@attrs.frozen
class Call:
    """What a transaction or a read asks for. With no data, a plain transfer."""

    to: str = attrs.field(converter=parse_address)
    data: bytes = b""
    value: int = 0
    contract: "Contract | None" = attrs.field(default=None, eq=False, repr=False)
    function: Member | None = attrs.field(default=None, eq=False, repr=False)

    def __str__(self) -> str:
        if self.contract and self.function:
            return f"{self.contract.name}.{self.function.name}"
        return f"The {'call' if self.data else 'transfer'} to {self.to}"


@attrs.frozen
class Event:
    name: str
    arguments: dict[str, Any]
    log: Log


@attrs.frozen(repr=False)
class Artifact:
    """What it takes to deploy a contract and to recognise it afterwards."""

    creation_code: bytes
    code: bytes
    immutables: Sequence[tuple[int, int]]
    salt: bytes

    @property
    def address(self) -> str:
        preimage = b"\xff" + from_hex(DEPLOYER) + self.salt + keccak(self.creation_code)
        return checksummed(keccak(preimage)[12:])

    @property
    def deployment(self) -> Call:
        return Call(DEPLOYER, self.salt + self.creation_code)

    def matches(self, code: bytes) -> bool:
        """Whether `code` is this contract's, apart from what its constructor filled in."""
        blanked = bytearray(code)
        for start, length in self.immutables:
            blanked[start : start + length] = bytes(length)
        return blanked == self.code


class Contract:
    """An ABI at an address. It belongs to no network: pass its calls to a `Chain` or a wallet."""

    def __init__(
        self,
        name: str,
        address: str,
        abi: Sequence[dict[str, Any]],
        artifact: Artifact | None = None,
    ) -> None:
        self.name = name
        self.address = parse_address(address)
        self.abi = abi
        self.artifact = artifact
        self._functions = _members(abi, "function")
        self._events = _members(abi, "event")
        self.errors = _members(abi, "error")

    @classmethod
    def from_artifact(cls, path: Path, *arguments: Any, salt: bytes = bytes(32)) -> Self:
        """The contract in a built artifact, at its CREATE2 address for these arguments."""
        built = msgspec.json.decode(path.read_bytes())
        constructor = Member(next((e for e in built["abi"] if e["type"] == "constructor"), {}))
        artifact = Artifact(
            creation_code=from_hex(built["bytecode"]) + constructor.inputs.encode(arguments),
            code=from_hex(built["deployed_bytecode"]),
            immutables=built["immutables"],
            salt=salt,
        )
        return cls(path.stem, artifact.address, built["abi"], artifact)

    def at(self, address: str) -> Self:
        moved = copy.copy(self)
        moved.address = parse_address(address)
        return moved

    def function(self, name: str) -> Member:
        """The function with this name or, where it is overloaded, this signature."""
        return self._find(self._functions, name)

    def event(self, name: str) -> Member:
        return self._find(self._events, name)

    def call(self, name: str, *arguments: Any, value: int = 0) -> Call:
        """Encode a call. A struct is a dict by the ABI's names, or a tuple."""
        function = self.function(name)
        try:
            data = function.selector + function.inputs.encode(arguments)
        except (EncodingError, KeyError, TypeError, ValueError) as error:
            raise ConfigError(
                f"The arguments do not fit {self.name}.{function.signature}: "
                f"{one_line(str(error))}."
            ) from error
        return Call(self.address, data, value, self, function)

    def events(self, name: str, logs: Iterable[Log]) -> list[Event]:
        """This contract's events of one kind, from a receipt's or a query's logs."""
        event = self.event(name)
        return [
            Event(event.name, event.decode_log(log.topics, log.data), log)
            for log in logs
            if log.address == self.address and log.topics[:1] == (event.topic,)
        ]

    def decode(self, log: Log) -> Event:
        """One of this contract's logs, of any kind."""
        for event in self._events:
            if log.topics[:1] == (event.topic,):
                return Event(event.name, event.decode_log(log.topics, log.data), log)
        raise ConfigError(f"That log is no event of {self.name}. Check the filter.")

    def _find(self, members: list[Member], name: str) -> Member:
        found = [member for member in members if name in (member.name, member.signature)]
        if len(found) > 1:
            choices = " or ".join(member.signature for member in found)
            raise ConfigError(f"{self.name} has several of {name!r}. Write {choices}.")
        if not found:
            raise ConfigError(f"{self.name} has no {name!r}. Check the name against its ABI.")
        return found[0]


def _members(abi: Sequence[dict[str, Any]], kind: str) -> list[Member]:
    return [Member(entry) for entry in abi if entry["type"] == kind]


def bundled(name: str, *arguments: Any) -> Contract:
    path = Path(__file__).with_name("artifacts") / f"{name}.json"
    return Contract.from_artifact(path, *arguments)


AGENT_NFT = bundled("PromusAgentNFT")
INBOX = bundled("PromusInbox")
MARKET = bundled("PromusMarket")

CONTRACTS = (AGENT_NFT, INBOX, MARKET)
"""Those with the same address on every chain. `Chain.contracts` has all of a network's."""
