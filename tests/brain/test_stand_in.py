"""The stand-in's rules can fail, so that passing them means something."""

import pytest

from support.claude_rules import Refused, check
from support.openai_rules import check_chat, check_responses, sealed

HI = {"role": "user", "content": [{"type": "text", "text": "hi"}]}
CALL = {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "a", "input": {}}]}
RESULT = {"type": "tool_result", "tool_use_id": "t", "content": "x"}
THOUGHT = {"type": "thinking", "thinking": "", "signature": "forged"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"temperature": 1}, "Extra inputs"),
        ({"tools": [{"name": "a.b"}]}, "pattern"),
        ({"messages": [HI, CALL, HI]}, "without tool_result"),
        ({"messages": [{"role": "user", "content": [RESULT]}]}, "without tool_result"),
        ({"messages": [HI, CALL, {**HI, "content": [*HI["content"], RESULT]}]}, "come first"),
        ({"messages": [{**HI, "content": [{"type": "text", "text": " "}]}]}, "whitespace"),
        ({"messages": [HI, {"role": "assistant", "content": [THOUGHT]}, HI]}, "signature"),
        ({"messages": [HI, {**HI, "role": "assistant"}]}, "prefill"),
        ({"messages": [HI] * 100}, "too long"),
    ],
)
def test_a_request_that_breaks_a_rule_is_refused(change, words):
    body = {"model": "m", "max_tokens": 1, "messages": [HI], **change}
    with pytest.raises(Refused, match=words):
        check(body, context_limit=500, continues_pause=False)


ASKED = {"role": "user", "content": "hi"}
FUNCTION = {"name": "a", "arguments": "{}"}
CALLED = {"role": "assistant", "content": None, "tool_calls": [{"id": "t", "function": FUNCTION}]}
ANSWERED = {"role": "tool", "tool_call_id": "t", "content": "x"}
REASONED = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": sealed("m", "rs")}


@pytest.mark.parametrize(
    ("messages", "is_gemini", "words"),
    [
        ([ASKED, ASKED], False, "alternate"),
        ([ASKED, CALLED, ASKED], False, "followed by tool"),
        ([ASKED, CALLED, {**ANSWERED, "content": [{}]}], False, "Image URLs"),
        ([ASKED, CALLED, ANSWERED, CALLED, ANSWERED], False, "Duplicate"),
        ([ASKED, CALLED, ANSWERED], True, "thought_signature"),
    ],
)
def test_a_chat_that_breaks_a_rule_is_refused(messages, is_gemini, words):
    with pytest.raises(Refused, match=words):
        check_chat({"model": "m", "messages": messages}, context_limit=500, is_gemini=is_gemini)


@pytest.mark.parametrize(
    ("item", "words"),
    [
        (REASONED, "following item"),
        ({**REASONED, "encrypted_content": "partial"}, "could not be verified"),
        ({"id": "msg_1_after_rs"}, "required 'reasoning' item"),
        ({"type": "function_call", "call_id": "t", **FUNCTION}, "No tool output"),
    ],
)
def test_a_response_that_breaks_a_rule_is_refused(item, words):
    body = {"model": "m", "max_output_tokens": 16, "input": [ASKED, item]}
    with pytest.raises(Refused, match=words):
        check_responses(body, context_limit=500)
