"""Smoke tests against servers that we did not write."""

import os

import httpx2
import psutil
import pytest

from promus_core import (
    BrainConfig,
    BrainUnavailable,
    ClaudeBrain,
    Config,
    Image,
    Runtime,
    TextDelta,
)
from promus_core.brain import ContextOverflow, ModelRequest
from promus_core.brain.chat import ChatBrain
from promus_core.config import ModelConfig
from promus_core.models import choose_model, running_servers, use_model
from promus_core.tools.results import ToolResult
from promus_core.turn.messages import Kind, Message
from support.agents import events_of
from support.programs import TOOLS, missing, program

REAL_KEY = os.environ.get("ANTHROPIC_API_KEY")  # read before the fixtures clear it
# The test model's own template knows no tools.
TEMPLATE = """\
{% for tool in tools or [] %}{{ tool.function.name }}
{% endfor %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
WEATHER = b"""[{"name": "weather", "input_schema":
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}}]"""


@pytest.fixture
def gguf(monkeypatch):
    monkeypatch.setenv("PROMUS_LLAMA_SERVER", program("llama-server"))
    monkeypatch.setenv("LLAMA_ARG_THREADS", "1")
    monkeypatch.setenv("LLAMA_ARG_CHAT_TEMPLATE", TEMPLATE)
    model = TOOLS / "models/smollm2.gguf"
    return model if model.exists() else missing("the test model")


def examples():
    """So small a model calls a tool only by imitation."""
    for city in ("Oslo", "Lima"):
        made = {"type": "tool_use", "id": city, "name": "weather", "input": {"city": city}}
        yield Message.of_text(Kind.PROMPT, f"Weather in {city}?")
        yield Message.of(Kind.CALLS, [made])
        yield Message.of(Kind.RESULTS, [ToolResult(True, "Mild.").as_block(city)])
        yield Message.of_text(Kind.ANSWER, "Mild.")
    yield Message.of_text(Kind.PROMPT, "Weather in Rome?")


async def test_a_gguf_file_is_served_used_by_each_protocol_and_stopped(
    gguf, config, promus, monkeypatch
):
    monkeypatch.setenv("LLAMA_ARG_API_PREFIX", "/elsewhere")
    monkeypatch.setenv("SOME_SECRET", "not for the server")
    config.folder.config_file.write_text("[brain]\nmax_output_tokens = 6\n")
    assert promus.json("models", "use", gguf, "--context-window", 2048)["output_price"] == "0"
    [server] = running_servers(config.home)
    process = psutil.Process(server.pid)
    assert {each.laddr.ip for each in process.net_connections()} == {"127.0.0.1"}
    assert "SOME_SECRET" not in process.environ()
    assert server.key not in str(process.cmdline()) + promus("models", "servers", "--json").output
    unsigned = httpx2.post(f"{server.url}/v1/chat/completions", json={}, trust_env=False)
    assert unsigned.status_code == 401

    async with Runtime(Config.load()) as agent:
        events = await events_of(agent.stream("Say hello.", session="s"))
        second = await agent.ask("And this?", session="s", images=[Image(b"x", "image/png")])
    first = events[-1].reply
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == first.text
    assert first.text.strip()
    assert second.text.strip()
    assert (second.usage.cache_read_tokens > 0, second.usage.cost_usd) == (True, 0)
    assert running_servers(config.home) == [server]

    def request(*messages):
        return ModelRequest("Be brief.", b"[]", [message.body for message in messages], 6)

    async with ClaudeBrain(BrainConfig(), api_key=server.key, base_url=server.url) as brain:
        answer = await brain.complete(request(Message.of_text(Kind.PROMPT, "Hi.")), [].append)
        assert answer.text.strip()
    compatible = ModelConfig(provider="compatible", model="any", base_url=f"{server.url}/v1")
    async with ChatBrain(compatible, api_key=server.key) as brain:
        assert list(await brain.offered()) == [gguf.name]
        brain._options["temperature"] = 0
        asked = ModelRequest("Be brief.", WEATHER, [each.body for each in examples()], 60)
        answer = await brain.complete(asked, [].append)
        made = answer.content[-1]
        assert (answer.stop_reason, made["name"]) == ("tool_use", "weather")
        assert made["input"] == {"city": "Rome"}
        with pytest.raises(ContextOverflow):
            await brain.complete(request(Message.of_text(Kind.PROMPT, "word " * 3000)), [].append)

    assert [each["pid"] for each in promus.json("models", "stop")] == [server.pid]
    assert (server.process, promus.json("models", "servers")) == (None, [])


def test_the_window_is_at_most_what_the_model_was_trained_on(gguf, config):
    assert choose_model(config, str(gguf)).brain.context_window == 8192


async def test_a_file_that_does_not_load_is_not_chosen(gguf, config, tmp_path):
    with gguf.open("rb") as whole:
        (cut := tmp_path / "cut.gguf").write_bytes(whole.read(1000))
    with pytest.raises(BrainUnavailable, match=r"llama-server stopped .*\.log"):
        await use_model(config, str(cut))
    assert (Config.load().brain.provider, running_servers(config.home)) == ("anthropic", [])


@pytest.mark.skipif(not REAL_KEY, reason="ANTHROPIC_API_KEY is not set")
async def test_a_tool_call_and_the_cache_with_claude(monkeypatch):
    async def locker_code(locker: int) -> str:
        """Look up the code of a locker."""
        return f"{locker}-9271"

    monkeypatch.setenv("ANTHROPIC_API_KEY", REAL_KEY)
    async with Runtime(Config(), tools=[locker_code]) as agent:
        first = await agent.ask("What is the code of locker 4?", session="s")
        second = await agent.ask("Repeat it, please.", session="s")
    assert "9271" in first.text
    assert "9271" in second.text
    assert second.usage.cache_read_tokens > 0
