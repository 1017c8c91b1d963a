"""A loopback stand-in for the Messages API, which refuses what the real one refuses."""

import asyncio
import itertools
import json
import threading
from dataclasses import dataclass, field

import pytest
from aiohttp import web

from promus_core.testing import Call, SeenRequest
from promus_core.tools import api_name
from support import claude_rules as rules

KEY = "sk-ant-stand-in-0123456789abcdefghij"


@dataclass
class Say:
    """One streamed message. `parts` are text and calls; `fault` is how the stream goes wrong."""

    parts: list
    stop: str | None = None
    thinking: str | None = None
    fault: str | None = None  # "end", "drop", "error" or "hang", in place of the closing events
    cut_input: int = 0  # characters missing from the end of each call's input
    chunk: int = 1 << 20
    newline: str = "\n"


@dataclass
class Fail:
    status: int
    message: str = "scripted"
    headers: dict = field(default_factory=dict)
    details: dict | None = None


class ClaudeApi:
    """Answers with `script` in order, then with `then`. A step may be a function of the request."""

    def __init__(self):
        self.script = []
        self.then = None
        self.context_limit = 1_000_000
        self.bodies = []
        self.refusals = []
        self.hanging = threading.Event()
        self._ids = itertools.count()
        self._cached = set()
        self._paused = False

    async def handle(self, request):
        key = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        if key.removeprefix("Bearer ") != KEY or "anthropic-version" not in request.headers:
            return _error(Fail(401, "invalid x-api-key"))
        body = await request.json()
        self.bodies.append(body)
        try:
            rules.check(body, context_limit=self.context_limit, continues_pause=self._paused)
        except rules.Refused as refusal:
            self.refusals.append(str(refusal))
            return _error(Fail(400, str(refusal)))
        step = self.script.pop(0) if self.script else self.then
        if callable(step):
            step = step(
                SeenRequest(body["system"][0]["text"], body.get("tools", []), body["messages"])
            )
        if step is None or isinstance(step, Fail):
            return _error(step or Fail(400, "the script has ended"))
        if not isinstance(step, Say):
            step = Say(step if isinstance(step, list) else [step])
        self._paused = step.stop == "pause_turn"
        return await self._stream(request, step, self._events(body, step))

    async def _stream(self, request, say, events):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        lines = (
            f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for e in events
        )
        data = "".join(lines).replace("\n", say.newline).encode()
        for start in range(0, len(data), say.chunk):
            await response.write(data[start : start + say.chunk])
            await asyncio.sleep(0)
        if say.fault == "hang":
            self.hanging.set()
            await asyncio.Event().wait()
        if say.fault == "drop":
            request.transport.abort()
        return response

    def _events(self, body, say):
        yield {"type": "message_start", "message": {"content": [], "usage": self._usage(body)}}
        yield {"type": "ping"}
        for index, (opening, deltas) in enumerate(self._blocks(body, say)):
            yield {"type": "content_block_start", "index": index, "content_block": opening}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        if say.fault == "error":
            yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        elif say.fault is None:
            calls = any(isinstance(part, Call) for part in say.parts)
            stop = say.stop or ("tool_use" if calls else "end_turn")
            usage = {"output_tokens": 50}
            yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
            yield {"type": "message_stop"}

    def _blocks(self, body, say):
        if say.thinking is not None:
            signature = rules.signature(body, len(body["messages"]), say.thinking)
            yield (
                {"type": "thinking", "thinking": "", "signature": ""},
                [
                    *({"type": "thinking_delta", "thinking": p} for p in _pieces(say.thinking)),
                    {"type": "signature_delta", "signature": signature},
                ],
            )
        for part in say.parts:
            if isinstance(part, str):
                deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(part)]
                yield {"type": "text", "text": ""}, deltas
                continue
            text = json.dumps(part.arguments) if part.arguments else ""
            text = text[: len(text) - say.cut_input]
            name, number = api_name(part.name), next(self._ids)
            yield (
                {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}},
                [{"type": "input_json_delta", "partial_json": p} for p in ["", *_pieces(text)]],
            )

    def _usage(self, body):
        """Caching is by exact prefix: tools, then system, then messages, up to a marker."""
        head = [body["model"], body.get("tools"), body["system"]]
        prefixes = [[*head, *body["messages"][:end]] for end in range(len(body["messages"]) + 1)]
        hits = [p for p in prefixes[-21:] + prefixes[:1] if rules.digest(p) in self._cached]
        read = max(map(rules.tokens, hits), default=0)
        marked = prefixes[:1] if "cache_control" in body["system"][-1] else []
        marked += prefixes[-1:] if "cache_control" in body else []
        self._cached.update(map(rules.digest, marked))
        written = max(0, max(map(rules.tokens, marked), default=0) - read)
        return {
            "input_tokens": rules.tokens(prefixes[-1]) - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": 1,
        }


def _pieces(text):
    size = max(7, len(text) // 20)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _error(fail):
    error = {"type": "api_error", "message": fail.message, "details": fail.details}
    return web.json_response(
        {"type": "error", "error": error}, status=fail.status, headers=fail.headers
    )


@pytest.fixture
def claude(home, monkeypatch):
    """The stand-in on a thread of its own, with the environment pointing at it."""
    api = ClaudeApi()
    app = web.Application(client_max_size=32 << 20)
    app.router.add_post("/v1/messages", api.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(work):
        asyncio.run_coroutine_threadsafe(work, loop).result()

    run(runner.setup())
    run(web.TCPSite(runner, "127.0.0.1", 0).start())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{runner.addresses[0][1]}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    yield api
    run(runner.cleanup())
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
