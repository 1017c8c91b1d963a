"""A second model that answers while the first is out."""

import functools
import logging
import math
import time
from collections.abc import Callable

import attrs
import msgspec

from promus_core.brain.protocol import (
    Block,
    Brain,
    BrainEvent,
    BrainUnavailable,
    Completion,
    ModelRequest,
    Retrying,
    Usage,
    UsageOf,
)
from promus_core.brain.reasoning import MARKED, is_reasoning, marked, take_apart, without_marked
from promus_core.errors import ConfigError

logger = logging.getLogger(__name__)

REST_SECONDS = 300

_BY_A_FALLBACK = MARKED + b'"fallback '


class FallbackBrain:
    """Each of the two sees the whole conversation, but only its own reasoning.

    The fallback is opened at the first outage, so that its SDK costs nothing until then.
    """

    def __init__(
        self,
        first: Brain,
        open_fallback: Callable[[], Brain],
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._first = first
        self._open_fallback = open_fallback
        self._now = now
        self._rests_until = -math.inf

    @property
    def model(self) -> str:
        return self._first.model

    @property
    def context_window(self) -> int:
        return (self._fallback if self._is_resting else self._first).context_window

    async def complete(
        self, request: ModelRequest, emit: Callable[[BrainEvent], None]
    ) -> Completion:
        if self._is_resting:
            try:
                return await self._ask_fallback(request, emit)
            except BrainUnavailable as error:
                self._rests_until = -math.inf
                emit(Retrying(f"{error} Going back to {self.model}."))
                return await self._ask_first(request, emit)
        try:
            return await self._ask_first(request, emit)
        except BrainUnavailable as error:
            outage = error
        try:
            news = f"{outage} {self._fallback.model} takes over."
        except (BrainUnavailable, ConfigError) as error:
            raise _both_out(outage, error) from error
        logger.info("%s", news)
        emit(Retrying(news))
        self._rests_until = self._now() + REST_SECONDS
        try:
            return await self._ask_fallback(request, emit)
        except (BrainUnavailable, ConfigError) as error:
            self._rests_until = -math.inf
            raise _both_out(outage, error) from error

    async def aclose(self) -> None:
        for brain in (self._first, vars(self).get("_fallback")):
            if close := getattr(brain, "aclose", None):
                await close()

    @functools.cached_property
    def _fallback(self) -> Brain:
        return self._open_fallback()

    @property
    def _is_resting(self) -> bool:
        return self._now() < self._rests_until

    async def _ask_first(
        self, request: ModelRequest, emit: Callable[[BrainEvent], None]
    ) -> Completion:
        own = [without_marked(m) if m.startswith(_BY_A_FALLBACK) else m for m in request.messages]
        return await self._first.complete(attrs.evolve(request, messages=own), emit)

    async def _ask_fallback(
        self, request: ModelRequest, emit: Callable[[BrainEvent], None]
    ) -> Completion:
        model = self._fallback.model
        maker = f"fallback {model}"

        def billed(usage: Usage) -> Usage:
            return UsageOf(*attrs.astuple(usage), model=model)

        own = [_unwrapped(body, maker) for body in request.messages]
        answer = await self._fallback.complete(
            attrs.evolve(request, messages=own),
            lambda event: emit(billed(event) if isinstance(event, Usage) else event),
        )
        return Completion(_wrapped(answer.content, maker), answer.stop_reason, billed(answer.usage))


def _both_out(outage: Exception, error: Exception) -> BrainUnavailable:
    return BrainUnavailable(f"{outage} The fallback failed too: {error}")


def _wrapped(content: list[Block], maker: str) -> list[Block]:
    """All its reasoning goes into one marked block, with the place that each piece had."""
    stored = [block for block in content if block["type"] != "text" or block["text"].strip()]
    placed = [(place, block) for place, block in enumerate(stored) if is_reasoning(block)]
    rest = [block for block in stored if not is_reasoning(block)]
    return [marked(maker, "", placed), *rest] if placed else rest


def _unwrapped(body: bytes, maker: str) -> bytes:
    role, content, own = take_apart(body, maker)
    for place, block in own["data"] if own else ():
        content.insert(place, block)
    return msgspec.json.encode({"role": role, "content": content})
