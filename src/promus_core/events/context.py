"""What a listener is given to work with."""

from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import attrs

from promus_core.clock import Clock
from promus_core.context import PluginContext
from promus_core.events.health import Health
from promus_core.events.queue import EventQueue, Lane, Terms
from promus_core.principals import Principal
from promus_core.state import State

if TYPE_CHECKING:
    from promus_core.tools import Image


@attrs.frozen
class ListenerContext(PluginContext):
    """Wherever a method takes a `session`, it defaults to the listener's name."""

    listener: str
    """The plugin's name and the listener's, joined by a dot."""

    @property
    def cursor(self) -> Any:
        """The JSON value last stored by `submit`, `stop` or `move_cursor`, or None."""
        return self.require(State).store("cursors").get(self.listener)

    def move_cursor(self, cursor: object) -> None:
        self.require(State).store("cursors").set(self.listener, cursor)

    def submit(
        self,
        text: str,
        *,
        principal: Principal,
        key: str,
        session: str | None = None,
        reply_to: object = None,
        cursor: object = None,
        images: "Iterable[Image]" = (),
        max_usd: Decimal | str | None = None,
        tools: Iterable[str] | None = None,
        patient: bool = True,
    ) -> bool:
        """Queue a message and move the cursor, in one durable step.

        Args:
            key: One seen in the last 30 days is ignored, and gives False.
            reply_to: Any JSON value. It comes back with the answer.
            max_usd: Once the turn has cost this much, over all restarts, it fails.
            tools: Patterns of names that narrow the principal's tools for this turn.
            patient: Whether the message waits out a model that is down or a spent daily budget.
                If not, its turn fails at once.
        """
        pictures = tuple((image.data, image.media_type) for image in images)
        terms = Terms(images=pictures, max_usd=max_usd, tools=tools, patient=patient)
        queue, lane = self.require(EventQueue), self._lane(principal, session)
        with self.require(State).transaction(durable=True):
            if cursor is not None:
                self.move_cursor(cursor)
            return queue.put(self.listener, key, lane, text, reply_to, terms)

    def unanswered(self, principal: Principal, session: str | None = None) -> int:
        """How many of a session's messages are waiting or being answered."""
        return self.require(EventQueue).count(self._lane(principal, session))

    def stop(
        self,
        principal: Principal,
        session: str | None = None,
        *,
        start_over: bool = False,
        cursor: object = None,
    ) -> int:
        """Cancel a session's turn and discard its waiting messages. Returns how many in all.

        It needs no model, and none of them gets a reply. With `start_over`, the session's next
        message begins a new conversation.
        """
        queue, lane = self.require(EventQueue), self._lane(principal, session)
        with self.require(State).transaction(durable=True):
            if cursor is not None:
                self.move_cursor(cursor)
            dropped = queue.drop(lane)
            if start_over:
                queue.start_over(lane)
        return dropped

    def report_success(self) -> None:
        """The listener has just got through to its source, with or without news."""
        self.require(Health).succeeded(self.listener)

    def report_failure(self, problem: str) -> None:
        """It has not, and will try again. It is unhealthy for this reason until it succeeds."""
        self.require(Health).failed(self.listener, problem)

    async def sleep(self, seconds: float) -> None:
        """Wait by the agent's clock, which tests can move."""
        await self.require(Clock).sleep(seconds)

    def _lane(self, principal: Principal, session: str | None) -> Lane:
        return principal, session or self.listener
