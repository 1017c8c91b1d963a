"""EIP-712 messages, read for the operator to approve."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import attrs
from eth_account.messages import SignableMessage, encode_typed_data

from promus_core.errors import ConfigError
from promus_core.wallet.actions import one_line_json


@attrs.frozen
class TypedData:
    """Holds only what the signature covers, so that no unsigned field can mislead."""

    signable: SignableMessage
    kind: str
    domain: dict[str, Any]
    message: dict[str, Any]

    @classmethod
    def read(cls, whole: Mapping[str, Any]) -> Self:
        try:
            whole = copy.deepcopy(dict(whole))
            kind, types = whole["primaryType"], whole["types"]
            signable = encode_typed_data(full_message=whole)
            return cls(signable, kind, whole["domain"], _signed_part(whole["message"], kind, types))
        except Exception as error:  # the encoder raises half a dozen kinds
            raise ConfigError(
                "That is not an EIP-712 message. Give types, primaryType, domain and message."
            ) from error

    @property
    def lines(self) -> list[str]:
        return [
            f"Sign a message of the type {one_line_json(self.kind)}",
            f"Domain: {one_line_json(self.domain)}",
            f"Message: {one_line_json(self.message)}",
        ]


def _signed_part(value: Any, kind: str, types: Mapping[str, Any]) -> Any:
    if kind.endswith("]"):
        return [_signed_part(item, kind.rpartition("[")[0], types) for item in value]
    if kind not in types or value is None:
        return value
    return {
        field["name"]: _signed_part(value.get(field["name"]), field["type"], types)
        for field in types[kind]
    }
