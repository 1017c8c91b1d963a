"""The secrets of the agent's open commitments, in state that rides in each checkpoint."""

import msgspec

from promus_core import PluginContext
from promus_core.origin import Origin
from promus_core.principals import parse_principal
from promus_core.state import State

_PREFIX = "pulse promise "


def intent_for(step: str, intent_hash: bytes) -> str:
    """The wallet's idempotency key for one step of a commitment."""
    return f"pulse {step} {intent_hash.hex()}"


class Promise(msgspec.Struct, frozen=True, kw_only=True):
    """Saved before its commit is sent, so it is known by its hash and not by an id."""

    intent_hash: bytes
    nonce: bytes
    action: bytes
    deadline: int
    """After this, a commit that has not been mined never will be."""
    request: str | None = None
    """Names what was asked for, until the caller has heard that the commit was mined."""
    hold: bool = False
    """The keeper reveals it late, and not as soon as it may."""
    trade: str | None = None
    """Names the request for a swap that is still wanted."""
    principal: str
    tool: str | None = None

    def intent(self, step: str) -> str:
        return intent_for(step, self.intent_hash)

    def origin(self, plugin: str) -> Origin:
        """The keeper spends only as whoever asked could have."""
        return Origin(parse_principal(self.principal), plugin=plugin, tool=self.tool)


class Promises:
    def __init__(self, ctx: PluginContext) -> None:
        self._state = ctx.require(State)
        self._store = ctx.portable_state

    def all(self) -> list[Promise]:
        stored = self._store.items().items()
        return [msgspec.convert(value, Promise) for key, value in stored if key.startswith(_PREFIX)]

    def find(self, intent_hash: bytes) -> Promise | None:
        value = self._store.get(_PREFIX + intent_hash.hex())
        return None if value is None else msgspec.convert(value, Promise)

    def save(self, promise: Promise) -> None:
        with self._state.transaction(durable=True):
            self._store.set(_PREFIX + promise.intent_hash.hex(), promise)

    def drop(self, promise: Promise) -> None:
        self._store.delete(_PREFIX + promise.intent_hash.hex())
