"""What OpenAI, Gemini and compatible servers require of a request, for the stand-in to enforce."""

import json
import re

from support.claude_rules import TOOL_NAME, digest, require, tokens

GEMINI_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}")
NOT_GEMINIS = "skip_thought_signature_validator"
RESPONSES_FIELDS = {"model", "input", "instructions", "tools", "stream", "store", "include"}
CHAT_FIELDS = {"model", "messages", "tools", "stream", "stream_options", "max_tokens"}


def sealed(model, item_id):
    """Opaque data that only the model that made it takes back, and only where it put it."""
    return digest([model, item_id])


def check_responses(body, *, context_limit):
    _only(body, RESPONSES_FIELDS | {"reasoning", "max_output_tokens"})
    require(body["max_output_tokens"] >= 16, "'max_output_tokens': integer below minimum value")
    if body["model"].startswith("gpt-4"):
        require("reasoning" not in body, "Unsupported parameter: 'reasoning.effort'")
        require("include" not in body, "Encrypted content is not supported with this model.")
    for tool in body.get("tools", []):
        require(TOOL_NAME.fullmatch(tool["name"]), "'tools.name' does not match pattern")
        optional = tool["parameters"].get("properties", {}).keys() - set(
            tool["parameters"].get("required", ())
        )
        require(tool.get("strict") is False or not optional, "'required' must list every key")
    items = body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item.get("type") == "reasoning":
            require("summary" in item, "Missing required parameter: 'input.summary'")
            require(
                item.get("encrypted_content") == sealed(body["model"], item["id"]),
                "The encrypted content could not be verified.",
            )
            require(
                following.get("id", "").endswith(item["id"]),
                "Item of type 'reasoning' was provided without its required following item.",
            )
        elif (thought := item.get("id", "").partition("_after_")[2]) and not any(
            other.get("id") == thought for other in items
        ):
            require(False, "Item was provided without its required 'reasoning' item.")
        if "role" in item and isinstance(item["content"], list):
            mine = {"output_text"} if item["role"] == "assistant" else {"input_text", "input_image"}
            require({part["type"] for part in item["content"]} <= mine, "Invalid value: content")
        if item.get("type") == "function_call":
            require(TOOL_NAME.fullmatch(item["name"]), "'input.name' does not match pattern")
            require(isinstance(item["arguments"], str), "'arguments': expected a string")
    calls, outputs = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    require(sorted(calls) == sorted(outputs), "No tool output found for function call.")
    require(len(set(calls)) == len(calls), "Duplicate call_id")
    require(tokens(body) <= context_limit, "Your input exceeds the context window of this model.")


def check_chat(body, *, context_limit, is_gemini):
    _only(body, CHAT_FIELDS | ({"extra_body"} if is_gemini else set()))
    require(body.get("tools") != [], "[] is too short - 'tools'")
    for tool in body.get("tools", []):
        pattern = GEMINI_NAME if is_gemini else TOOL_NAME
        require(pattern.fullmatch(tool["function"]["name"]), "Invalid function name")
    waiting, seen, before = [], set(), None
    for message in body["messages"]:
        role, calls = message["role"], message.get("tool_calls", [])
        require(not role == before == "user", "Conversation roles must alternate")
        require(message["content"] or calls, "A message needs content or tool_calls")
        before = role
        if role == "tool":
            require(isinstance(message["content"], str), "Image URLs are only allowed for 'user'")
            require(message["tool_call_id"] in waiting, "'tool' must answer 'tool_calls'")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, "'tool_calls' must be followed by tool messages")
        waiting = [call["id"] for call in calls]
        require(all(0 < len(call_id) <= 40 for call_id in waiting), "'id': string too long")
        require(len(seen | set(waiting)) == len(seen) + len(waiting), "Duplicate tool call id")
        seen |= set(waiting)
        for call in calls:
            require(isinstance(json.loads(call["function"]["arguments"]), dict), "bad arguments")
        if is_gemini:
            _check_gemini(body["model"], message, calls)
        else:
            require("extra_content" not in json.dumps(message), "Unknown field: extra_content")
    require(not waiting, "'tool_calls' must be followed by tool messages")
    require(tokens(body) <= context_limit, "This model's maximum context length is exceeded")


def _check_gemini(model, message, calls):
    require("reasoning_content" not in message, 'Unknown name "reasoning_content"')
    require("data:image/gif" not in json.dumps(message), "Unsupported MIME type: image/gif")
    for call in calls[:1]:
        signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
        require(signature, "Function call is missing a thought_signature in functionCall parts.")
        good = (NOT_GEMINIS, sealed(model, call["function"]["name"]))
        require(signature in good, "Corrupted thought signature.")


def _only(body, fields):
    require(body.keys() <= fields, f"Unknown parameter: {sorted(body.keys() - fields)}")
