"""Runs turns in this process, for when there is no gateway. It is slow to import."""

from collections.abc import Iterator
from typing import Any

import attrs

from promus_cli.approver import terminal_approver
from promus_cli.terminal import show_notice
from promus_core import BlockingRuntime, Config
from promus_core.config import ApprovalMode
from promus_core.gateway import as_message


class Standalone:
    def __init__(self, config: Config, approvals: ApprovalMode | None) -> None:
        if approvals:
            config = config.replace(approvals=attrs.evolve(config.approvals, mode=approvals))
        self._agent = BlockingRuntime(config, approve=terminal_approver(), notify=show_notice)

    def turn(self, text: str, session: str, key: str | None) -> Iterator[dict[str, Any]]:
        with self._agent.stream(text, session=session, key=key) as events:
            yield from map(as_message, events)

    def close(self) -> None:
        self._agent.close()
