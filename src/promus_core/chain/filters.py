"""Which logs to ask a node for."""

from typing import Any, Self

import attrs

from promus_core.chain.contracts import Contract
from promus_core.chain.values import to_hex
from promus_core.errors import ConfigError


@attrs.frozen
class LogFilter:
    """Each place in `topics` lists its alternatives. An empty one matches anything."""

    address: str
    topics: tuple[tuple[bytes, ...], ...] = ()

    @classmethod
    def of(cls, contract: Contract, /, *names: str, **indexed: Any) -> Self:
        """These events, or with no names all. A list as a value matches any of its items."""
        events = [contract.event(name) for name in names]
        places = {event.filter_topics(indexed) for event in events}
        if len(places) > 1 or (indexed and not places):
            raise ConfigError(
                "One filter needs events that index these arguments in the same places. "
                "Give each event a filter of its own."
            )
        kinds = tuple(event.topic for event in events)
        return cls(contract.address, (kinds, *places.pop()) if events else ())

    def to_rpc(self) -> dict[str, Any]:
        topics = [[to_hex(topic) for topic in place] or None for place in self.topics]
        return {"address": self.address, "topics": topics}
