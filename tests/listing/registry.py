"""Listings as strangers make them."""

import base64
import json

from promus_core.chain import Call, Chain
from support.money import as_operator


def inline(file):
    content = file if isinstance(file, bytes) else json.dumps(file).encode()
    return f"data:application/json;base64,{base64.b64encode(content).decode()}"


async def register(agent, uri):
    """With the operator's wallet. `uri` may be bytes that are no UTF-8."""
    registry, raw = agent.require(Chain).contracts.identity_registry, isinstance(uri, bytes)
    call = registry.call("register(string)", "x" * len(uri) if raw else uri)
    data = call.data.replace(b"x" * len(uri), uri) if raw else call.data
    receipt = await as_operator(agent, Call(call.to, data))
    return int.from_bytes(next(log for log in receipt.logs if len(log.topics) == 4).topics[3])


def skill(name, description, front="visibility: public\n", body="The steps."):
    return f"---\nname: {name}\ndescription: {description}\n{front}---\n{body}\n"
