"""What the brains on the `openai` SDK have in common."""

import os
import re
from collections.abc import Callable
from typing import Any, ClassVar
from urllib.parse import urlsplit

import httpx2
import msgspec
import openai

from promus_core.brain.models import ModelFacts
from promus_core.brain.protocol import Block, BrainEvent, Usage
from promus_core.brain.providers import key_variable
from promus_core.brain.remote import RemoteBrain, trusted_certificates
from promus_core.brain.streams import CHARACTERS_PER_TOKEN, BrokenStream, StreamReader, whole_input
from promus_core.config import ModelConfig
from promus_core.errors import ConfigError

# No pings come while a model reasons, or while a small machine reads a long prompt.
_TIMEOUT = httpx2.Timeout(900, connect=10)
_RAW_STREAM = openai.AsyncStream[object]
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_CANNOT_SEE = re.compile(
    r"(image|vision|multi-?modal).{0,60}(not|only) supported|not (support|a) .{0,30}"
    r"(image|vision|multi-?modal)|support image input|missing data required for image"
)
_NOT_FOR_CHAT = re.compile(
    r"embed|whisper|tts|transcribe|audio|realtime|image|dall-e|moderation|sora|veo|babbage|davinci"
)
_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")  # what every provider takes
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
_PICTURE = re.compile(rb";base64,[A-Za-z0-9+/=]+")
_REQUEST_FAULTS = ("invalid_request_error", "context_length_exceeded", "invalid_prompt", "400")


class OpenAiSdkBrain(RemoteBrain):
    _sdk_error = openai.OpenAIError
    _path: ClassVar[str]

    def __init__(self, settings: ModelConfig, **options: Any) -> None:
        super().__init__(settings, **options)
        if not self._base_url:
            raise ConfigError("The server has no address. Give --base-url, or set brain.base_url.")
        self._maker = f"{settings.provider}:{self.model}"
        self._image_types = {"image/png", "image/jpeg", "image/webp", "image/gif"}
        self._client: openai.AsyncOpenAI | None = None

    async def aclose(self) -> None:
        if self._client is not None:
            await self._client.close()
            self._client = None

    async def _open_stream(self, body: bytes) -> httpx2.Response:
        if not self.model:
            raise ConfigError("Set brain.model, or run `promus models use`.")
        stream = await self._connected().post(
            self._path, cast_to=object, content=body, stream=True, stream_cls=_RAW_STREAM
        )
        return stream.response

    async def _list_models(self) -> dict[str, int | None]:
        listed: Any = await self._connected().get(
            "/models", cast_to=object, options={"timeout": 30}
        )
        return {
            model["id"].removeprefix("models/"): _window_of(model)
            for model in listed["data"] or ()
            if not _NOT_FOR_CHAT.search(model["id"])
        }

    def _adapt(self, complaint: str) -> None:
        # Else one picture from an earlier model would end the session for good.
        if _CANNOT_SEE.search(complaint):
            self._image_types.clear()

    def _text_or_picture(self, block: Block) -> tuple[str, bool]:
        """A block's text, or its picture as a URL, and whether it is the picture."""
        if block["type"] != "image":
            return block.get("text", ""), False
        source = block["source"]
        if source["media_type"] not in self._image_types:
            return "[An image is left out here, because this model cannot see it.]", False
        return f"data:{source['media_type']};base64,{source['data']}", True

    def _connected(self) -> openai.AsyncOpenAI:
        if self._client is None:
            if key_variable(self._settings) and not self._api_key:
                raise self._no_key()
            is_local = urlsplit(self._base_url or "").hostname in _LOOPBACK
            self._client = openai.AsyncOpenAI(
                api_key=self._api_key or "none",  # or the SDK would send OPENAI_API_KEY
                base_url=self._base_url,
                max_retries=0,
                timeout=_TIMEOUT,
                http_client=openai.DefaultAioHttpClient(
                    verify=trusted_certificates(), trust_env=not is_local
                ),
            )
            if self._settings.provider != "openai":  # these came from OpenAI's own variables
                self._client.organization = self._client.project = None
                self._client._custom_headers = {}
        return self._client


class OpenAiSdkReader(StreamReader):
    def __init__(self, maker: str, body: bytes, emit: Callable[[BrainEvent], None]) -> None:
        super().__init__(emit)
        self._maker = maker
        self._body = body
        self._thoughts: list[str] = []
        self._streamed = 0
        self._call_ids: set[str] = set()

    def _think(self, text: str) -> None:
        if text:
            self._thoughts.append(text)
            self._streamed += len(text)
            self._send_thinking(text)

    def _call(self, call_id: str | None, name: str, arguments: str | None) -> Block:
        """A call that any provider will take back. Some servers repeat ids, or send none."""
        is_new = call_id not in self._call_ids and f'"{call_id}"'.encode() not in self._body
        if not (call_id and is_new and _CALL_ID.fullmatch(call_id)):
            call_id = f"call_{os.urandom(12).hex()}"
        self._call_ids.add(call_id)
        given = whole_input(arguments) if arguments and arguments.strip() else {}
        name = _NOT_IN_NAMES.sub("-", name)[:64] or "unnamed"
        return {"type": "tool_use", "id": call_id, "name": name, "input": given}

    def _estimate(self, facts: ModelFacts) -> Usage:
        read = len(_PICTURE.sub(b"", self._body))
        return facts.usage(
            read // CHARACTERS_PER_TOKEN, self._streamed // CHARACTERS_PER_TOKEN, 0, 0
        )


def counted(facts: ModelFacts, read: int, written: int, details: dict[str, Any] | None) -> Usage:
    """These APIs count cached tokens as part of the input."""
    cached, stored = (
        (details or {}).get(f"{kind}_tokens") or 0 for kind in ("cached", "cache_write")
    )
    return facts.usage(max(read - cached - stored, 0), written, cached, stored)


def reported(error: dict[str, Any] | str) -> BrokenStream:
    """An error that came inside the stream."""
    if isinstance(error, str):
        return BrokenStream("error", error)
    is_ours = any(str(error.get(key)) in _REQUEST_FAULTS for key in ("type", "code"))
    return BrokenStream("invalid_request_error" if is_ours else "error", str(error.get("message")))


def result_parts(result: Block) -> list[Block]:
    """A tool's result as blocks. These APIs have no flag for a failure, so the text says it."""
    content = result["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [{"type": "text", "text": "Error:"}, *parts] if result.get("is_error") else parts


def arguments_of(call: Block) -> str:
    return msgspec.json.encode(call["input"]).decode()


def _window_of(model: dict[str, Any]) -> int | None:
    """As vLLM, OpenRouter and llama.cpp tell it."""
    told = (model.get("max_model_len"), model.get("context_length"))
    windows = (*told, (model.get("meta") or {}).get("n_ctx"))
    return next((window for window in windows if isinstance(window, int) and window > 0), None)
