"""What the brains that stream over HTTP have in common: one policy for retries and for cost."""

import abc
import asyncio
import functools
import os
import random
import ssl
from collections.abc import Callable
from typing import ClassVar, Self

import httpx2

from promus_core.brain.failures import Endpoint, complaint, explain, pause_asked_by, should_retry
from promus_core.brain.models import facts_for
from promus_core.brain.protocol import (
    BrainEvent,
    BrainUnavailable,
    Completion,
    ModelRequest,
    Retrying,
)
from promus_core.brain.providers import base_url as url_in
from promus_core.brain.providers import chosen_model, key_variable, setting_names
from promus_core.brain.streams import BrokenStream, StreamReader
from promus_core.config import ModelConfig


class RemoteBrain(abc.ABC):
    """Retries are ours and not the SDK's, so that they also cover the middle of a stream."""

    _sdk_error: ClassVar[type[Exception]]

    def __init__(
        self,
        settings: ModelConfig,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        max_retries: int = 4,
        first_pause_seconds: float = 0.5,
    ) -> None:
        self.model = chosen_model(settings)
        self._settings = settings
        self._facts = facts_for(self.model, settings)
        self.context_window = self._facts.context_window
        variable = key_variable(settings)
        self._api_key = api_key or os.environ.get(variable or "", "").strip() or None
        self._base_url = base_url or url_in(settings)
        self._endpoint = Endpoint(self.model, self._api_key, *setting_names(settings))
        self._max_retries = max_retries
        self._first_pause_seconds = first_pause_seconds

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.aclose()

    async def complete(
        self, request: ModelRequest, emit: Callable[[BrainEvent], None]
    ) -> Completion:
        body = self._encode(request)
        retries = 0
        while True:
            try:
                return await self._attempt(body, emit)
            except (self._sdk_error, httpx2.HTTPError, BrokenStream) as failure:
                self._adapt(complaint(failure).lower())
                error = explain(failure, self._endpoint)
                if (adapted := self._encode(request)) != body:
                    body = adapted
                    if isinstance(failure, BrokenStream):  # so some text may have been shown
                        emit(Retrying(str(error)))
                    continue
                if retries == self._max_retries or not should_retry(failure):
                    raise error from failure
                backoff = self._first_pause_seconds * 2**retries * random.uniform(0.75, 1)
                pause = pause_asked_by(failure) or backoff
                emit(Retrying(str(error), pause))
            retries += 1
            await asyncio.sleep(pause)

    async def offered(self) -> dict[str, int | None]:
        """The provider's models, each with its context window if the provider tells it."""
        try:
            return await self._list_models()
        except (self._sdk_error, httpx2.HTTPError) as failure:
            if getattr(failure, "status_code", None) != httpx2.codes.NOT_FOUND:
                raise explain(failure, self._endpoint) from failure
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise BrainUnavailable(
            f"{self._base_url} gives no list of models. Check {self._endpoint.url_setting}."
        )

    @abc.abstractmethod
    async def aclose(self) -> None: ...

    @abc.abstractmethod
    def _encode(self, request: ModelRequest) -> bytes: ...

    @abc.abstractmethod
    async def _open_stream(self, body: bytes) -> httpx2.Response: ...

    @abc.abstractmethod
    def _reader(self, body: bytes, emit: Callable[[BrainEvent], None]) -> StreamReader: ...

    @abc.abstractmethod
    async def _list_models(self) -> dict[str, int | None]: ...

    def _adapt(self, complaint: str) -> None:  # noqa: B027
        """Stop sending whatever the server says that it does not support."""

    def _no_key(self) -> BrainUnavailable:
        variable = self._endpoint.key_setting
        return BrainUnavailable(
            f"There is no API key. Set {variable}, or run `promus keys set {variable}`."
        )

    async def _attempt(self, body: bytes, emit: Callable[[BrainEvent], None]) -> Completion:
        if self._api_key and not (self._api_key.isascii() and self._api_key.isprintable()):
            raise BrainUnavailable(
                f"{self._endpoint.key_setting} has stray characters. Set it anew."
            )
        response = await self._open_stream(body)
        message = self._reader(body, emit)
        try:
            async for chunk in response.aiter_bytes():
                message.feed(chunk)
            content, stop_reason = message.finish()
        except BaseException:
            emit(message.usage(self._facts))
            await response.aclose()
            raise
        return Completion(content, stop_reason, message.usage(self._facts))


@functools.cache
def trusted_certificates() -> ssl.SSLContext:
    # Loading them costs time and about a megabyte, so all agents in a process share one copy.
    return httpx2.create_ssl_context()
