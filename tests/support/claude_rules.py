"""The Messages API's documented rules for a request, for the stand-in to enforce."""

import hashlib
import json
import re

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
KNOWN_FIELDS = {"model", "max_tokens", "messages", "system", "tools", "stream", "thinking"}


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def signature(body, position, thinking):
    """A thinking block is bound to its model and to everything before its message."""
    before = [body["model"], body.get("tools"), body.get("system"), body["messages"][:position]]
    return digest([before, thinking])


def tokens(value):
    return len(json.dumps(value, ensure_ascii=False).encode()) // 4


def check(body, *, context_limit, continues_pause):
    unknown = body.keys() - KNOWN_FIELDS - {"cache_control"}
    require(not unknown, f"{unknown}: Extra inputs are not permitted")
    require(0 < body["max_tokens"] <= 128_000, "max_tokens: out of range")
    require(body.get("thinking", {}).get("type", "adaptive") == "adaptive", "thinking.type")
    require(json.dumps(body).count('"cache_control": {') <= 4, "at most 4 cache_control blocks")
    names = [tool["name"] for tool in body.get("tools", [])]
    require(all(map(TOOL_NAME.fullmatch, names)), "tools.name: String should match pattern")
    require(len(set(names)) == len(names), "tools: Tool names must be unique")
    for tool in body.get("tools", []):
        require(tool["input_schema"].get("type") == "object", "input_schema.type must be 'object'")
    for block in body.get("system", []):
        _check_text(block)

    messages = body["messages"]
    require(messages and messages[0]["role"] == "user", "first message must use the user role")
    require(messages[-1]["role"] == "user" or continues_pause, "no assistant message prefill")
    _check_pairs(messages)
    for position, message in enumerate(messages):
        require(message["content"], "messages: all messages must have non-empty content")
        for block in message["content"]:
            _check_text(block)
            if block["type"] == "thinking":
                require(
                    block["signature"] == signature(body, position, block["thinking"]),
                    "Invalid `signature` in `thinking` block: bound to a different conversation",
                )
    size = tokens([body.get("tools"), body.get("system"), messages])
    require(size <= context_limit, f"prompt is too long: {size} tokens > {context_limit} maximum")


def _check_text(block):
    if block["type"] == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    if block["type"] == "tool_result" and block.get("is_error"):
        require(block["content"], "tool_result content cannot be empty if is_error is true")


def _check_pairs(messages):
    waiting, seen = [], set()
    for message in messages:
        kinds = [block["type"] for block in message["content"]]
        answered = [b["tool_use_id"] for b in message["content"] if b["type"] == "tool_result"]
        require(sorted(answered) == sorted(waiting), "tool_use ids without tool_result blocks")
        require(kinds[: len(answered)] == ["tool_result"] * len(answered), "results come first")
        waiting = [block["id"] for block in message["content"] if block["type"] == "tool_use"]
        require(not seen & set(waiting), "tool_use ids must be unique")
        seen |= set(waiting)
    require(not waiting, "tool_use ids without tool_result blocks")
