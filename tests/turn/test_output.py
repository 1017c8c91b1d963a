import attrs
import pydantic
import pytest

from promus_core import BrainError, ConfigError
from promus_core.testing import ScriptedBrain, call


@attrs.frozen
class Verdict:
    refund: bool
    cents: int = attrs.field(validator=attrs.validators.ge(0))


class Tree(pydantic.BaseModel):
    children: list["Tree"]


GOOD = '{"refund": true, "cents": 250}'


@pytest.mark.parametrize(
    ("output", "text", "value"),
    [
        (Verdict, GOOD, Verdict(True, 250)),
        (Verdict, f"Here you are:\n```json\n{GOOD}\n```\n", Verdict(True, 250)),
        (list[int], "[1, 2]", [1, 2]),
        (Tree, '{"children": [{"children": []}]}', Tree(children=[Tree(children=[])])),
    ],
)
async def test_the_answer_is_validated_after_any_tools(make_agent, output, text, value):
    brain = ScriptedBrain(call("memory.search", query="policy"), text)
    assert (await (await make_agent(brain=brain)).ask("decide", output=output)).output == value
    assert '"type":"' in brain.requests[0].prompt


async def test_a_wrong_answer_is_sent_back_with_the_reason(make_agent):
    brain = ScriptedBrain("Sure!", '{"refund": true, "cents": -1}', GOOD)
    reply = await (await make_agent(brain=brain)).ask("decide", output=Verdict)
    assert reply.output == Verdict(True, 250)
    assert "malformed" in brain.requests[1].prompt
    assert "'cents' must be >= 0" in brain.requests[2].prompt


async def test_the_retries_are_bounded(make_agent):
    brain = ScriptedBrain(then="{}")
    with pytest.raises(BrainError, match="missing required field"):
        await (await make_agent(brain=brain)).ask("decide", output=Verdict)
    assert len(brain.requests) == 3


async def test_a_type_with_no_schema_is_refused(make_agent):
    with pytest.raises(ConfigError, match="cannot be an output type"):
        await (await make_agent()).ask("decide", output=ScriptedBrain)
