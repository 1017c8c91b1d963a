"""Calls that are written as text: a function's signature, and its arguments as JSON."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from eth_abi.abi import is_encodable_type

from promus_core.chain.abi import Parameter, element_of
from promus_core.chain.contracts import Call, Contract
from promus_core.chain.values import parse_address, parse_hex, to_hex
from promus_core.errors import ConfigError

_LONGEST_SIGNATURE = 2000
_DEEPEST = 8
_ALIASES = {"uint": "uint256", "int": "int256"}
_TOKEN = re.compile(r"[A-Za-z_$][\w$]*|\[[0-9]{0,4}\]|\S", re.ASCII)
_NAME = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
_INTEGER = re.compile(r"-?[0-9]{1,78}|0x[0-9a-fA-F]{1,64}")
_NOISE = {
    *("function", "external", "public", "view", "pure", "payable", "returns"),
    *("memory", "calldata", "tuple", ";"),
}


def parse_function(signature: str) -> dict[str, Any]:
    """The ABI entry for `f(address)(uint256)`, as cast writes it, or for Solidity's own form."""
    try:
        if len(signature) > _LONGEST_SIGNATURE:
            raise ValueError("too long")
        tokens = deque(token for token in _TOKEN.findall(signature) if token not in _NOISE)
        name, inputs = tokens.popleft(), _parameters(tokens, 0)
        outputs = _parameters(tokens, 0) if tokens else []
        if tokens or not _NAME.fullmatch(name):
            raise ValueError("stray words")
    except (IndexError, ValueError) as error:
        raise ConfigError(
            f"{signature!r:.100} is not a function's signature. "
            "Write it like balanceOf(address)(uint256)."
        ) from error
    return {"type": "function", "name": name, "inputs": inputs, "outputs": outputs}


def build_call(to: str, function: str, arguments: Sequence[Any] = (), value: int = 0) -> Call:
    """`function` is a signature, or else the whole calldata in hex."""
    if function.strip().startswith("0x"):
        if arguments:
            raise ConfigError("Calldata already holds its arguments. Leave them out.")
        return Call(to, parse_hex(function), value)
    entry = parse_function(function)
    typed = _typed({"type": "tuple", "components": entry["inputs"]}, arguments)
    return Contract("contract", to, [entry]).call(entry["name"], *typed, value=value)


def as_json(value: Any) -> Any:
    """A decoded value with its numbers and bytes as text, which nothing on the way will round."""
    match value:
        case bool() | str() | None:
            return value
        case bytes():
            return to_hex(value)
        case Mapping():
            return {name: as_json(item) for name, item in value.items()}
        case list() | tuple():
            return [as_json(item) for item in value]
    return str(value)


def _parameters(tokens: deque[str], depth: int) -> list[Parameter]:
    if tokens.popleft() != "(" or depth > _DEEPEST:
        raise ValueError("expected a list")
    found: list[Parameter] = []
    while tokens[0] != ")":
        if found and tokens.popleft() != ",":
            raise ValueError("expected a comma")
        found.append(_parameter(tokens, depth))
    tokens.popleft()
    names = [each["name"] for each in found if "name" in each]
    if len(set(names)) < len(names):
        raise ValueError("a name is repeated")
    return found


def _parameter(tokens: deque[str], depth: int) -> Parameter:
    parameter: Parameter
    if tokens[0] == "(":
        parameter = {"type": "tuple", "components": _parameters(tokens, depth + 1)}
        if not parameter["components"]:
            raise ValueError("an empty struct")
    else:
        parameter = {"type": _ALIASES.get(kind := tokens.popleft(), kind)}
        if not (_NAME.fullmatch(parameter["type"]) and is_encodable_type(parameter["type"])):
            raise ValueError("unknown type")
    while tokens[0].startswith("["):
        size, depth = tokens.popleft(), depth + 1
        if depth > _DEEPEST or size == "[" or size.startswith("[0"):
            raise ValueError("a bad array")
        parameter["type"] += size
    if _NAME.fullmatch(tokens[0]):
        parameter["name"] = tokens.popleft()
    return parameter


def _typed(parameter: Parameter, value: Any) -> Any:
    kind = parameter["type"]
    if kind.endswith("]") and isinstance(value, list | tuple):
        return [_typed(element_of(parameter), item) for item in value]
    if kind == "tuple" and isinstance(value, list | tuple):
        parts = parameter["components"]
        if len(parts) != len(value):
            raise ConfigError(f"Expected {len(parts)} argument(s), not {len(value)}.")
        return list(map(_typed, parts, value))
    if isinstance(value, str) and not kind.endswith("]"):
        if kind == "address":
            return parse_address(value)
        if kind.startswith("bytes"):
            data = parse_hex(value)
            if kind in ("bytes", f"bytes{len(data)}"):  # the encoder would pad a short one
                return data
        if kind == "bool" and value in ("true", "false"):
            return value == "true"
        if "int" in kind and _INTEGER.fullmatch(value):
            return int(value, 16 if value.startswith("0x") else 10)
        if kind == "string":
            return value
    elif (kind == "bool" and isinstance(value, bool)) or ("int" in kind and type(value) is int):
        return value
    raise ConfigError(f"{value!r:.40} is not a {kind}. Write whole numbers, and bytes in hex.")
