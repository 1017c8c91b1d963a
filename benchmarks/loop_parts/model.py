"""A loopback model for the workload. It prints its URL, and does as little work as it can."""

import asyncio
import re

import msgspec
from aiohttp import web
from workload import DELTAS, STEPS

USAGE = {"input_tokens": 100, "output_tokens": 20}


class Request(msgspec.Struct):
    model: str
    messages: list[msgspec.Raw]
    tools: list[msgspec.Raw] = []


def event(kind, **fields):
    data = msgspec.json.encode({"type": kind, **fields})
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), data)


def delta(**fields):
    return event("content_block_delta", index=0, delta=fields)


TEXT = [delta(type="text_delta", text=text) for text in DELTAS]


def events_for(request, calls_made):
    serial = len(request.messages)
    if calls_made < STEPS - 1 and any(b'"add"' in bytes(tool) for tool in request.tools):
        block = {"type": "tool_use", "id": f"toolu_{serial:020}", "name": "add", "input": {}}
        pieces = ("", '{"a": ', str(calls_made), ', "b"', ": 1}")
        deltas = [delta(type="input_json_delta", partial_json=piece) for piece in pieces]
        stop = "tool_use"
    else:
        block, deltas, stop = {"type": "text", "text": ""}, TEXT, "end_turn"
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "content": []}
    return [
        event("message_start", message={**message, "model": request.model, "usage": USAGE}),
        event("content_block_start", index=0, content_block=block),
        event("ping"),
        *deltas,
        event("content_block_stop", index=0),
        event("message_delta", delta={"stop_reason": stop, "stop_sequence": None}, usage=USAGE),
        event("message_stop"),
    ]


async def main():
    seen = {"requests": 0}

    async def messages(http):
        request = msgspec.json.decode(await http.read(), type=Request)
        asked = [bytes(message) for message in request.messages[: -2 * STEPS : -2]]
        calls_made = next(n for n, message in enumerate(asked) if b"tool_result" not in message)
        result = msgspec.json.decode(asked[0])["content"][0]["content"] if calls_made else ""
        seen.update(messages=len(request.messages), tools=len(request.tools), result=str(result))
        seen["requests"] += 1
        events = events_for(request, calls_made)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(http)
        if pace := re.search(rb"pace=([1-9])", asked[calls_made]):
            while len(events) > 1:
                await response.write(events.pop(0))
                await asyncio.sleep(int(pace[1]) / 1000)
        await response.write_eof(b"".join(events))
        return response

    async def report(_http):
        response = web.json_response(seen)
        seen["requests"] = 0
        return response

    app = web.Application(client_max_size=64 << 20)
    app.add_routes([web.post("/v1/messages", messages), web.get("/seen", report)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
