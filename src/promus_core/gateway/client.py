"""Talks to a gateway. It blocks, and imports little, so that a command starts quickly."""

import hashlib
import http.client
import json
import os
import socket
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias
from urllib.parse import urlsplit

from promus_core.config import Config
from promus_core.errors import ConfigError, PromusError
from promus_core.files import write_atomically
from promus_core.gateway.places import GatewayFolder, is_loopback
from promus_core.home import promus_home

Message: TypeAlias = dict[str, Any]

_SILENCE_SECONDS = 60  # a turn's stream is never quiet for this long
_RECONNECT_SECONDS = 60
_FAILURES = (OSError, http.client.HTTPException)


class GatewayError(PromusError):
    """The gateway refused a request, or its turn failed."""


class GatewayGone(GatewayError):
    """The gateway cannot be reached, or is stopping."""


class GatewayClient:
    def __init__(
        self,
        place: str,
        connect: Callable[[], http.client.HTTPConnection],
        *,
        prefix: str = "",
        headers: Mapping[str, str] | None = None,
        reconnect_seconds: float = 0,
    ) -> None:
        self._place = place
        self._connect = connect
        self._prefix = prefix
        self._headers = headers or {}
        self._reconnect_seconds = reconnect_seconds

    @classmethod
    def local(cls, config: Config, *, timeout: float = _SILENCE_SECONDS) -> Self:
        """The agent's gateway on this machine. Whoever can open its socket is the operator."""
        folder = GatewayFolder(config)
        return cls(str(folder.socket), partial(_UnixConnection, folder, timeout))

    @classmethod
    def remote(cls, url: str, *, home: Path | None = None) -> Self:
        """A gateway on another machine. Until that has paired this one, it gives only a code."""
        try:
            parts = urlsplit(url.strip().rstrip("/"))
            host, port = parts.hostname, parts.port
        except ValueError:
            host = None
        if not host or parts.scheme not in ("http", "https") or not url.strip().isascii():
            raise ConfigError(f"{url!r:.100} is no gateway's URL. Give one like https://host:8443.")
        if parts.scheme == "http" and not is_loopback(host):
            raise ConfigError(
                f"Plain HTTP to {host} would show the token and the chat to anyone on the way. "
                "Use an SSH tunnel to 127.0.0.1, or https through a TLS proxy."
            )
        is_secure = parts.scheme == "https"
        kind = http.client.HTTPSConnection if is_secure else http.client.HTTPConnection
        headers = {
            "Authorization": f"Bearer {_token_for(parts.geturl(), promus_home(home))}",
            "Promus-Client": socket.gethostname().encode("ascii", "replace").decode(),
        }
        connect = partial(kind, host, port or kind.default_port, timeout=_SILENCE_SECONDS)
        return cls(
            parts.geturl(),
            connect,
            prefix=parts.path,
            headers=headers,
            reconnect_seconds=_RECONNECT_SECONDS,
        )

    def turn(self, turn_id: str, **fields: Any) -> Generator[Message, None, None]:
        """A turn's messages, up to "finished". Leaving early stops the turn.

        `turn_id` is 16 to 64 random hex digits. Sending it again never repeats the turn's work.
        """
        path = f"/v1/turns/{turn_id}"
        try:
            for message in self._resuming(path, fields):
                if message["type"] == "failed":
                    raise GatewayError(message["error"])
                if message["type"] == "finished":
                    break
                yield message
        except (KeyboardInterrupt, GeneratorExit):
            with suppress(GatewayError):
                self.stop_turn(turn_id)
            raise
        yield message

    def stop_turn(self, turn_id: str) -> None:
        self._call("DELETE", f"/v1/turns/{turn_id}")

    def health(self) -> Message:
        return self._call("GET", "/v1/health", also=(503,))

    def approvals(self) -> list[Message]:
        waiting: list[Message] = self._call("GET", "/v1/approvals")["approvals"]
        return waiting

    def settle(self, request_id: str, answer: str) -> bool:
        """`answer` is "yes", "once", "session", "always" or "deny". False if the call has ended."""
        return bool(
            self._call("POST", f"/v1/approvals/{request_id}", {"answer": answer})["settled"]
        )

    def sync(self) -> Message:
        return self._call("POST", "/v1/sync")

    def stop(self) -> None:
        """Have it drain its turns, sync and exit. Only a local client may."""
        self._call("POST", "/v1/stop")

    def _resuming(self, path: str, body: object) -> Iterator[Message]:
        """Never ends by itself: it reconnects, and gives up by raising."""
        last_id, patience, lost_at = "", 0.0, None
        while True:
            try:
                for event_id, message in self._stream(path, body, last_id):
                    last_id, patience, lost_at = event_id, self._reconnect_seconds, None
                    yield message
                raise GatewayGone(f"The gateway at {self._place} went away. Is it running?")
            except GatewayGone:
                lost_at = lost_at or time.monotonic()
                if time.monotonic() - lost_at >= patience:
                    raise
            time.sleep(0.25)

    def _stream(self, path: str, body: object, last_id: str) -> Iterator[tuple[str, Message]]:
        with self._request("PUT", path, body, {"Last-Event-ID": last_id}) as response:
            if response.status != 200:
                raise self._refusal(response.status, self._decode(response))
            for line in response:
                if line.startswith(b"id: "):
                    last_id = line[4:].strip().decode()
                elif line.startswith(b"data: ") and line.endswith(b"\n"):
                    yield last_id, json.loads(line[6:])

    def _call(
        self, method: str, path: str, body: object = None, *, also: tuple[int, ...] = ()
    ) -> Message:
        with self._request(method, path, body, {}) as response:
            answer = self._decode(response)
        if response.status not in (200, *also) or "error" in answer:
            raise self._refusal(response.status, answer)
        return answer

    @contextmanager
    def _request(
        self, method: str, path: str, body: object, headers: Mapping[str, str]
    ) -> Iterator[http.client.HTTPResponse]:
        text = "" if body is None else json.dumps(body, ensure_ascii=False)
        headers = {**self._headers, **headers, "Content-Type": "application/json"}
        try:
            with closing(self._connect()) as connection:
                payload = text.encode(errors="replace")
                connection.request(method, self._prefix + path, payload, headers)
                with connection.getresponse() as response:
                    yield response
        except _FAILURES as error:
            cause = getattr(error, "strerror", None) or error
            raise GatewayGone(
                f"Cannot reach the gateway at {self._place}: {cause}. Is it running?"
            ) from error

    def _decode(self, response: http.client.HTTPResponse) -> Message:
        with suppress(ValueError):
            if isinstance(answer := json.loads(response.read()), dict):
                return answer
        return {"error": f"{self._place} answered {response.status}, and not as a gateway does."}

    def _refusal(self, status: int, answer: Message) -> GatewayError:
        kind = GatewayGone if status in (502, 503, 504) else GatewayError
        return kind(str(answer.get("error", f"{self._place} answered {status}. Check the URL.")))


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, folder: GatewayFolder, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._folder = folder

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        with self._folder.short_socket_path() as path:
            self.sock.connect(path)


def _token_for(url: str, home: Path) -> str:
    """One for each URL, so that no gateway learns what another would accept."""
    file = home / "gateway-tokens" / hashlib.sha256(url.encode()).hexdigest()[:32]
    if not file.exists():
        write_atomically(file, os.urandom(32).hex().encode(), durable=True)
    return file.read_text().strip()
