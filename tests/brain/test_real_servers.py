"""Smoke tests against servers that we did not write."""

import os
import subprocess
import time
import urllib.request

import pytest

from promus_core import BrainConfig, ClaudeBrain, Config, Runtime, TextDelta
from support.agents import events_of
from support.programs import TOOLS, free_port, missing, program

REAL_KEY = os.environ.get("ANTHROPIC_API_KEY")  # read before the fixtures clear it


@pytest.fixture
def llama_url():
    server, model, port = program("llama-server"), TOOLS / "models/smollm2.gguf", free_port()
    if not model.exists():
        missing("the test model")
    command = [server, "-m", model, "--host", "127.0.0.1", "--port", str(port), "-c", "4096"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--jinja", "--threads", "1"], **quiet) as process:
        try:
            while process.poll() is None:
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


async def test_two_turns_with_llama_cpp(llama_url):
    settings = BrainConfig(model="smollm2", max_output_tokens=12, context_window=4096)
    brain = ClaudeBrain(settings, api_key="unused", base_url=llama_url)
    async with Runtime(Config(brain=settings), brain=brain) as agent:
        events = await events_of(agent.stream("Say hello.", session="s"))
        second = await agent.ask("Now say goodbye.", session="s")
    await brain.aclose()
    first = events[-1].reply
    assert first.text.strip()
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == first.text
    assert second.text.strip()
    assert second.usage.total_tokens > first.usage.total_tokens > 0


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
