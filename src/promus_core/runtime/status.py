"""Where an agent stands."""

import attrs

from promus_core.runtime.wiring import Parts


@attrs.frozen(kw_only=True)
class Status:
    name: str


async def read_status(parts: Parts) -> Status:
    return Status(name=parts.config.name)
