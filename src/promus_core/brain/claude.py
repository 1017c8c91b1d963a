"""Claude, through the `anthropic` SDK, with each message encoded only once."""

import asyncio
import functools
import os
import random
import ssl
from collections.abc import Callable
from typing import Any

import anthropic
import httpx2
import msgspec

from promus_core.brain.claude_errors import explain, pause_asked_by, should_retry
from promus_core.brain.claude_stream import BrokenStream, MessageBuilder
from promus_core.brain.models import facts_for
from promus_core.brain.protocol import (
    BrainEvent,
    BrainUnavailable,
    Completion,
    ModelRequest,
    Retrying,
)
from promus_core.brain.providers import chosen_model
from promus_core.config import BrainConfig

_FAILURES = (anthropic.AnthropicError, httpx2.HTTPError, BrokenStream)
_TIMEOUT = httpx2.Timeout(300, connect=10)  # the API sends pings, so this much silence is a stall
_CACHE = {"type": "ephemeral"}
_RAW_STREAM = anthropic.AsyncStream[object]


class ClaudeBrain:
    """What is not given comes from `ANTHROPIC_API_KEY`, `_MODEL` and `_BASE_URL`."""

    def __init__(
        self,
        settings: BrainConfig | None = None,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        max_retries: int = 4,
        first_pause_seconds: float = 0.5,
    ) -> None:
        settings = settings or BrainConfig()
        self.model = chosen_model(settings)
        self._facts = facts_for(self.model, settings)
        self.context_window = self._facts.context_window
        self._options: dict[str, Any] = {"model": self.model, "stream": True}
        self._options["cache_control"] = _CACHE  # follows the end of the history by itself
        if settings.thinking and self._facts.thinks:
            self._options["thinking"] = {"type": "adaptive", "display": "summarized"}
        self._api_key = api_key or os.environ.get("ANTHROPIC_API_KEY", "").strip() or None
        self._base_url = base_url
        self._max_retries = max_retries
        self._first_pause_seconds = first_pause_seconds
        self._client: anthropic.AsyncAnthropic | None = None

    async def complete(
        self, request: ModelRequest, emit: Callable[[BrainEvent], None]
    ) -> Completion:
        body = self._encode(request)
        retries = 0
        while True:
            try:
                return await self._attempt(body, emit)
            except _FAILURES as failure:
                error = explain(failure, self.model)
                if retries == self._max_retries or not should_retry(failure):
                    raise error from failure
                backoff = self._first_pause_seconds * 2**retries * random.uniform(0.75, 1)
                pause = pause_asked_by(failure) or backoff
                emit(Retrying(str(error), pause))
            retries += 1
            await asyncio.sleep(pause)

    async def aclose(self) -> None:
        if self._client is not None:
            await self._client.close()
            self._client = None

    def _encode(self, request: ModelRequest) -> bytes:
        fields = {**self._options, "max_tokens": request.max_output_tokens}
        if request.tools != b"[]":
            fields["tools"] = msgspec.Raw(request.tools)
        # Marked too, so that new sessions reuse the tools and the system prompt.
        fields["system"] = [{"type": "text", "text": request.system, "cache_control": _CACHE}]
        head = msgspec.json.encode(fields)[:-1]
        return b"".join((head, b',"messages":[', b",".join(request.messages), b"]}"))

    async def _attempt(self, body: bytes, emit: Callable[[BrainEvent], None]) -> Completion:
        client = self._client or await self._connect()
        stream = await client.post(
            "/v1/messages", cast_to=object, content=body, stream=True, stream_cls=_RAW_STREAM
        )
        message = MessageBuilder(emit)
        try:
            async for chunk in stream.response.aiter_bytes():
                message.feed(chunk)
            content, stop_reason = message.finish()
        except BaseException:
            emit(message.usage(self._facts))
            await stream.close()
            raise
        return Completion(content, stop_reason, message.usage(self._facts))

    async def _connect(self) -> anthropic.AsyncAnthropic:
        # Retries are ours, so that one policy also covers failures in the middle of a stream.
        client = anthropic.AsyncAnthropic(
            api_key=self._api_key,
            base_url=self._base_url or os.environ.get("ANTHROPIC_BASE_URL") or None,
            max_retries=0,
            timeout=_TIMEOUT,
            open_telemetry=False,
            http_client=anthropic.DefaultAioHttpClient(verify=_trusted_certificates()),
        )
        if not (client.api_key or client.auth_token or client.credentials):
            await client.close()
            raise BrainUnavailable(
                "There is no API key. Set ANTHROPIC_API_KEY (the promus command also reads it "
                "from .env in PROMUS_HOME)."
            )
        self._client = client
        return client


@functools.cache
def _trusted_certificates() -> ssl.SSLContext:
    # Loading them costs time and about a megabyte, so all agents in a process share one copy.
    return httpx2.create_ssl_context()
