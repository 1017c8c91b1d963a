"""The stand-in's rules can fail, so that passing them means something."""

import pytest

from support.claude_rules import Refused, check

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
