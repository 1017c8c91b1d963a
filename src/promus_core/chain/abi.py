"""One function, event or error of an ABI. Structs are dicts, and addresses are checksummed."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import eth_abi.abi as codec
from eth_utils.abi import collapse_if_tuple
from eth_utils.crypto import keccak

from promus_core.chain.values import checksummed
from promus_core.errors import ConfigError

Parameter = dict[str, Any]


class Parameters:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self._parameters = parameters
        self.types = [collapse_if_tuple(parameter) for parameter in parameters]
        self.names = _names(parameters)

    def encode(self, values: Sequence[Any]) -> bytes:
        return codec.encode(self.types, _pack_all(self._parameters, values))

    def decode(self, data: bytes) -> dict[str, Any]:
        return _unpack_all(self._parameters, codec.decode(self.types, data))


class Member:
    def __init__(self, entry: dict[str, Any]) -> None:
        self._entry = entry
        self.name: str = entry.get("name", "")
        self.inputs = Parameters(entry.get("inputs", ()))
        self.outputs = Parameters(entry.get("outputs", ()))
        self.signature = f"{self.name}({','.join(self.inputs.types)})"

    @cached_property
    def topic(self) -> bytes:
        return keccak(text=self.signature)

    @property
    def selector(self) -> bytes:
        return self.topic[:4]

    def decode_log(self, topics: Sequence[bytes], data: bytes) -> dict[str, Any]:
        indexed, others = self._log_layout
        return indexed.decode(b"".join(topics[1:])) | others.decode(data)

    def filter_topics(self, wanted: Mapping[str, Any]) -> tuple[tuple[bytes, ...], ...]:
        """The topics after the first, where the indexed arguments have the wanted values."""
        indexed, _ = self._log_layout
        topics = {}
        for name, value in wanted.items():
            choices = value if isinstance(value, list) else [value]
            if name not in indexed.names or not choices:
                raise ConfigError(f"{self.name} cannot be filtered by {name}={value!r:.80}.")
            place = indexed.names.index(name)
            topics[place] = tuple(codec.encode([indexed.types[place]], [each]) for each in choices)
        return tuple(topics.get(place, ()) for place in range(max(topics, default=-1) + 1))

    @cached_property
    def _log_layout(self) -> tuple[Parameters, Parameters]:
        indexed, others = [], []
        for name, parameter in zip(self.inputs.names, self._entry["inputs"], strict=True):
            kind = parameter["type"]
            if not parameter.get("indexed"):
                others.append({**parameter, "name": name})
            else:
                hashed = kind in ("string", "bytes", "tuple") or kind.endswith("]")
                indexed.append({"name": name, "type": "bytes32" if hashed else kind})
        return Parameters(indexed), Parameters(others)


def _names(parameters: Sequence[Parameter]) -> list[str]:
    return [parameter.get("name") or str(place) for place, parameter in enumerate(parameters)]


def element_of(array: Parameter) -> Parameter:
    return {**array, "type": array["type"].rpartition("[")[0]}


def _pack_all(parameters: Sequence[Parameter], values: Any) -> list[Any]:
    if isinstance(values, Mapping):
        values = [values[name] for name in _names(parameters)]
    return [_pack(*pair) for pair in zip(parameters, values, strict=True)]


def _pack(parameter: Parameter, value: Any) -> Any:
    if parameter["type"] == "tuple":
        return _pack_all(parameter["components"], value)
    if parameter["type"].endswith("]"):
        return [_pack(element_of(parameter), item) for item in value]
    return value


def _unpack_all(parameters: Sequence[Parameter], values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(_names(parameters), map(_unpack, parameters, values), strict=True))


def _unpack(parameter: Parameter, value: Any) -> Any:
    if parameter["type"] == "tuple":
        return _unpack_all(parameter["components"], value)
    if parameter["type"].endswith("]"):
        return [_unpack(element_of(parameter), item) for item in value]
    return checksummed(value) if parameter["type"] == "address" else value
