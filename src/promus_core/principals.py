"""Who a turn is run for. Sessions, memory, tools and quotas are all kept per principal."""

from typing import TypeAlias

import attrs

from promus_core.errors import ConfigError

MAX_ID_LENGTH = 256


@attrs.frozen
class Operator:
    """The person who owns and runs the agent."""

    @property
    def key(self) -> str:
        return "operator"


def _check_id(_guest: object, _field: object, value: str) -> None:
    if not (isinstance(value, str) and 0 < len(value) <= MAX_ID_LENGTH and value.isprintable()):
        raise ConfigError(
            f"A guest's id must be a string of 1 to {MAX_ID_LENGTH} printable characters, "
            f"not {value!r:.60}."
        )


@attrs.frozen
class Guest:
    """A user of the host application, known by the id that the application gives."""

    id: str = attrs.field(validator=_check_id)

    @property
    def key(self) -> str:
        return f"guest:{self.id}"


@attrs.frozen
class Peer:
    """Another agent. A sale starts a new tenure, and so a new principal."""

    ref: str
    tenure: int

    @property
    def key(self) -> str:
        return f"peer:{self.ref}#{self.tenure}"


Principal: TypeAlias = Operator | Guest | Peer

OPERATOR = Operator()


def parse_principal(key: str) -> Principal:
    """The inverse of `Principal.key`."""
    kind, _, rest = key.partition(":")
    ref, _, tenure = rest.rpartition("#")
    if key == OPERATOR.key:
        return OPERATOR
    if kind == "guest":
        return Guest(rest)
    if kind == "peer" and ref and tenure.isdecimal():
        return Peer(ref, int(tenure))
    raise ConfigError(
        f'{key!r} is no principal: write "operator", "guest:ID" or "peer:REF#TENURE".'
    )
