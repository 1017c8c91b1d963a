"""Loopback stand-ins for OpenAI, Gemini and a compatible server. They follow Claude's scripts."""

import asyncio
import contextlib
import itertools
import json
import threading

from aiohttp import web

from promus_core.testing import Call
from promus_core.tools import api_name
from support import openai_rules as rules
from support.claude_api import Fail, Say
from support.claude_rules import Refused, tokens

KEY = "AIzaStandIn0123456789abcdefghijklmnopqrs"


class OpenAiApi:
    """`dialect` is openai, gemini or compatible. A step may also be a list of raw chunks."""

    def __init__(self, dialect):
        self.dialect = dialect
        self.script = []
        self.then = None
        self.context_limit = 1_000_000
        self.models = []
        self.bodies = []
        self.headers = []
        self.refusals = []
        self.hanging = threading.Event()
        self.url = None
        self._ids = itertools.count()

    async def handle(self, request):
        self.headers.append(request.headers)
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.dialect == "openai" and given != KEY:
            return self._error(Fail(401, f"Incorrect API key provided: {given}"))
        if self.dialect == "gemini" and given != KEY:
            return self._error(Fail(400, "API key not valid. Please pass a valid API key."))
        if request.path == "/v1/models":
            return web.json_response({"object": "list", "data": self.models})
        if request.path != (
            "/v1/responses" if self.dialect == "openai" else "/v1/chat/completions"
        ):
            return web.Response(status=404, text="<html>Not here</html>")
        body = await request.json()
        self.bodies.append(body)
        try:
            if self.dialect == "openai":
                rules.check_responses(body, context_limit=self.context_limit)
            else:
                is_gemini = self.dialect == "gemini"
                rules.check_chat(body, context_limit=self.context_limit, is_gemini=is_gemini)
        except Refused as refusal:
            self.refusals.append(str(refusal))
            return self._error(Fail(400, str(refusal)))
        step = self.script.pop(0) if self.script else self.then
        if step is None or isinstance(step, Fail):
            return self._error(step or Fail(400, "the script has ended"))
        if isinstance(step, list) and isinstance(step[0], dict):
            return await self._stream(request, Say([]), step)
        say = step if isinstance(step, Say) else Say(step if isinstance(step, list) else [step])
        events = self._response_events if self.dialect == "openai" else self._chat_chunks
        return await self._stream(request, say, events(body, say))

    async def _stream(self, request, say, events):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        text = "".join(f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events)
        if say.fault is None and self.dialect != "openai":
            text += "data: [DONE]\n\n"
        data = f": keep-alive\n\n{text}".replace("\n", say.newline).encode()
        for start in range(0, len(data), say.chunk):
            await response.write(data[start : start + say.chunk])
            await asyncio.sleep(0)
        if say.fault == "hang":
            self.hanging.set()
            await asyncio.Event().wait()
        if say.fault == "drop":
            request.transport.abort()
        return response

    def _response_events(self, body, say):
        thought = f"rs_{next(self._ids)}" if say.thinking is not None else None
        for index, part in enumerate([None] * bool(thought) + say.parts):
            item_id = f"{next(self._ids)}_after_{thought}" if thought else str(next(self._ids))
            if part is None:
                summary = [{"type": "summary_text", "text": say.thinking}]
                item = {"type": "reasoning", "id": thought, "summary": summary}
                if "reasoning.encrypted_content" in body.get("include", ()):
                    item["encrypted_content"] = rules.sealed(body["model"], thought)
                kind, text = "reasoning_summary_text", say.thinking
            elif isinstance(part, str):
                item = {"type": "message", "id": f"msg_{item_id}", "phase": "commentary"}
                kind, text = "output_text", part
            else:
                kind, text = "function_call_arguments", _arguments(part, say)
                item = {"type": "function_call", "id": f"fc_{item_id}", "arguments": text}
                item |= {"call_id": f"call_{next(self._ids)}", "name": api_name(part.name)}
            place = {"output_index": index}
            partial = {"encrypted_content": "partial", "arguments": ""}
            yield {"type": "response.output_item.added", "item": item | partial, **place}
            for piece in _pieces(text):
                yield {"type": f"response.{kind}.delta", "delta": piece, **place}
            yield {"type": "response.output_item.done", "item": item, **place}
        usage = {"input_tokens": tokens(body), "output_tokens": 50}
        usage["input_tokens_details"] = {"cached_tokens": 100, "cache_write_tokens": 0}
        reason = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}.get(say.stop)
        if say.fault == "error":
            error = {"code": "server_error", "message": "Overloaded"}
            yield {"type": "response.failed", "response": {"error": error}}
        elif say.fault is None:
            ending = {"usage": usage, "incomplete_details": reason and {"reason": reason}}
            outcome = "incomplete" if reason else "completed"
            yield {"type": f"response.{outcome}", "response": ending}

    def _chat_chunks(self, body, say):
        is_gemini = self.dialect == "gemini"
        calls = [part for part in say.parts if isinstance(part, Call)]
        deltas = self._gemini_deltas(body, say) if is_gemini else self._compatible_deltas(say)
        yield from map(chunk, deltas)
        if say.fault == "error":
            yield {"error": {"code": 503, "message": "Overloaded"}}
        elif say.fault is None:
            usual = "tool_calls" if calls and not is_gemini else "stop"
            yield chunk(
                {}, {"max_tokens": "length", "refusal": "content_filter"}.get(say.stop, usual)
            )
            usage = {"prompt_tokens": tokens(body), "total_tokens": tokens(body) + 50}
            usage["completion_tokens"] = 20 if is_gemini else 50  # Gemini leaves its thinking out
            usage["prompt_tokens_details"] = {"cached_tokens": 100}
            if body.get("stream_options", {}).get("include_usage"):
                yield {"choices": [], "usage": usage}

    def _gemini_deltas(self, body, say):
        """Thoughts come as tagged text. Calls come whole with no index, and the first is signed."""
        closing = ""
        if say.thinking and "extra_body" in body:
            closing = "</thought>"
            for number, piece in enumerate(_pieces(say.thinking)):
                text = piece if number else f"<thought>{piece}"
                yield {"content": text, "extra_content": {"google": {"thought": True}}}
        is_first = True
        declared = [tool["function"]["name"] for tool in body.get("tools", [])]
        for part in say.parts:
            if isinstance(part, str):
                for piece in _pieces(part):
                    yield {"content": closing + piece}
                    closing = ""
                continue
            name = api_name(part.name)
            name = name if name in declared else f"_{name[-63:]}"
            call = {"id": "", "function": {"name": name, "arguments": _arguments(part, say)}}
            if is_first:
                signed = {"thought_signature": rules.sealed(body["model"], name)}
                call["extra_content"] = {"google": signed}
            yield {"content": closing, "tool_calls": [call]}
            is_first, closing = False, ""

    def _compatible_deltas(self, say):
        """Its call ids start again with each message, as small servers' do."""
        yield {"role": "assistant", "content": None}
        yield from ({"reasoning_content": piece} for piece in _pieces(say.thinking or ""))
        for index, part in enumerate(say.parts):
            if isinstance(part, str):
                yield from ({"content": piece} for piece in _pieces(part))
                continue
            function = {"name": api_name(part.name), "arguments": ""}
            yield {"tool_calls": [{"index": index, "id": f"call_{index}", "function": function}]}
            for piece in _pieces(_arguments(part, say)):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    def _error(self, fail):
        error = {"error": {"message": fail.message, **(fail.details or {})}}
        wrapped = [error] if self.dialect == "gemini" else error
        return web.json_response(wrapped, status=fail.status, headers=fail.headers)


def chunk(delta, finish_reason=None):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def _arguments(call, say):
    text = json.dumps(call.arguments)
    return text[: len(text) - say.cut_input]


def _pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


@contextlib.contextmanager
def serving(handle):
    """The address of a loopback server that runs on a thread of its own."""
    app = web.Application(client_max_size=32 << 20)
    app.router.add_route("*", "/{path:.*}", handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(work):
        asyncio.run_coroutine_threadsafe(work, loop).result()

    run(runner.setup())
    run(web.TCPSite(runner, "127.0.0.1", 0).start())
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        run(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
