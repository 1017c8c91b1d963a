import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from promus_core import BrainError, Guest
from promus_core.testing import call
from support.agents import claude_agent
from support.claude_api import Fail


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # the public setter cannot be undone
    return exporter.get_finished_spans


async def test_turns_model_calls_and_tools_are_spans_with_no_content(claude, spans):
    async def lookup(name: str) -> str:
        raise ValueError(name)

    claude.script = [call("lookup", name="PRIVATE"), "PRIVATE", Fail(400, "PRIVATE")]
    async with claude_agent(tools=[lookup], model="claude-sonnet-5-5") as agent:
        await agent.ask("PRIVATE", session="PRIVATE", principal=Guest("PRIVATE"))
        think, use, answer, turn = spans()
        with pytest.raises(BrainError):
            await agent.ask("PRIVATE")

    assert [span.name for span in (think, use, turn)] == [
        "chat claude-sonnet-5-5",
        "execute_tool lookup",
        "invoke_agent app",
    ]
    assert {span.parent.span_id for span in (think, use, answer)} == {turn.context.span_id}
    assert think.attributes["gen_ai.usage.output_tokens"] == 50
    assert use.attributes["promus.tool.ok"] is False
    assert spans()[-1].attributes["error.type"] == "BrainError"
    assert "PRIVATE" not in "".join(span.to_json() for span in spans())
