"""What plugins can say about an agent's health, and about whether it may change hands."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

import attrs

from promus_core.context import PluginContext


@attrs.frozen
class Finding:
    """The outcome of a check. It has failed if it has a `fix`."""

    detail: str
    fix: str | None = None


Check: TypeAlias = Callable[[PluginContext], Awaitable[Finding]]
Objection: TypeAlias = Callable[[PluginContext], Awaitable[str | None]]


class CheckRegistry:
    def __init__(self) -> None:
        self.checks: dict[str, Check] = {}
        self.objections: list[Objection] = []

    def add(self, name: str, check: Check) -> None:
        """A check for `promus doctor`."""
        self.checks[name] = check

    def object_to_handover(self, objection: Objection) -> None:
        """Asked before a handover is offered. It gives the reason against one, or None."""
        self.objections.append(objection)
