"""Claude, through the `anthropic` SDK, with each message encoded only once."""

from collections.abc import Callable
from typing import Any

import anthropic
import attrs
import httpx2
import msgspec

from promus_core.brain.claude_stream import MessageBuilder
from promus_core.brain.protocol import BrainEvent, ModelRequest
from promus_core.brain.reasoning import MARKED, without_marked
from promus_core.brain.remote import RemoteBrain, trusted_certificates
from promus_core.config import ModelConfig

_TIMEOUT = httpx2.Timeout(300, connect=10)  # the API sends pings, so this much silence is a stall
_CACHE = {"type": "ephemeral"}
_RAW_STREAM = anthropic.AsyncStream[object]


class ClaudeBrain(RemoteBrain):
    """What is not given comes from `ANTHROPIC_API_KEY`, `_MODEL` and `_BASE_URL`.

    The options are `api_key`, `base_url`, `max_retries` and `first_pause_seconds`.
    """

    _sdk_error = anthropic.AnthropicError

    def __init__(self, settings: ModelConfig | None = None, **options: Any) -> None:
        settings = attrs.evolve(settings or ModelConfig(), provider="anthropic")
        super().__init__(settings, **options)
        self._options: dict[str, Any] = {"model": self.model, "stream": True}
        self._options["cache_control"] = _CACHE  # follows the end of the history by itself
        if settings.thinking and self._facts.thinks:
            self._options["thinking"] = {"type": "adaptive", "display": "summarized"}
        self._client: anthropic.AsyncAnthropic | None = None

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
        messages = b",".join(request.messages)
        if MARKED in messages:  # one search is far quicker than a look at each
            own = (without_marked(m) if m.startswith(MARKED) else m for m in request.messages)
            messages = b",".join(own)
        return b"".join((head, b',"messages":[', messages, b"]}"))

    async def _open_stream(self, body: bytes) -> httpx2.Response:
        client = self._client or await self._connect()
        stream = await client.post(
            "/v1/messages", cast_to=object, content=body, stream=True, stream_cls=_RAW_STREAM
        )
        return stream.response

    def _reader(self, body: bytes, emit: Callable[[BrainEvent], None]) -> MessageBuilder:
        return MessageBuilder(emit)

    async def _list_models(self) -> dict[str, int | None]:
        client = self._client or await self._connect()
        listed: Any = await client.get("/v1/models?limit=1000", cast_to=object)
        return dict.fromkeys(model["id"] for model in listed["data"])

    async def _connect(self) -> anthropic.AsyncAnthropic:
        if self._settings.api_key_env and not self._api_key:  # the usual key is not for this server
            raise self._no_key()
        client = anthropic.AsyncAnthropic(
            api_key=self._api_key,
            base_url=self._base_url,
            max_retries=0,
            timeout=_TIMEOUT,
            open_telemetry=False,
            http_client=anthropic.DefaultAioHttpClient(verify=trusted_certificates()),
        )
        if not (client.api_key or client.auth_token or client.credentials):
            await client.close()
            raise self._no_key()
        self._client = client
        return client
