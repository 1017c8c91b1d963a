"""Time the system tools, and size the prompt: `python benchmarks/system.py [FOLDER]`.

FOLDER is searched, and defaults to Python's standard library. `bwrap` and `rg` must be on
PATH. Each figure is a median, from the start of a turn to the tool's result.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from unittest import mock

import msgspec

from promus_core import (
    OPERATOR,
    ApprovalsConfig,
    Config,
    Grant,
    Guest,
    Runtime,
    ToolFinished,
    create_agent,
)
from promus_core.testing import ScriptedBrain, call

BYTES_PER_TOKEN = 4  # an estimate: Claude's tokenizer is not public
PATTERNS = {"no match": "zebra_crossing", "a rare word": "Levenshtein", "a common word": "import"}
OURS = ("fs-", "shell-", "code-", "web-", "clipboard-", "mcp-")
IMPORT = """from promus_core import Runtime; import time
started = time.perf_counter(); import promus_plugin_system; print(time.perf_counter() - started)"""


def show(label, value):
    print(f"{label:<52}{value}")


async def time_tool(step, *, principal=OPERATOR, runs=21):
    config = Config(approvals=ApprovalsConfig(mode="off"), guests=Grant(tools=["*"]))
    brain, times = ScriptedBrain(), []
    async with Runtime(config, plugins=["system"], brain=brain) as agent:
        for run in range(runs):
            brain.add(step(run) if callable(step) else step, "done")
            started = time.perf_counter()
            async with agent.stream("Go.", principal=principal) as events:
                async for event in events:
                    if isinstance(event, ToolFinished):
                        assert event.ok, event.result
                        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def time_ripgrep(pattern, folder):
    times = []
    for _ in range(9):
        started = time.perf_counter()
        command = ["rg", "--hidden", "-n", pattern, "."]
        subprocess.run(command, cwd=folder, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


async def size_prompt():
    plugins = ["system", "onchain", "comms", "telegram"]
    minted = await create_agent(settings={"imports": {"claude_code": False}})  # for the chain tools
    for label, system in (("no MCP server", {}), ("MCP", {"mcp": {"any": {"command": "any"}}})):
        brain = ScriptedBrain("done")
        async with Runtime(
            minted.replace(plugin={"system": system}), plugins=plugins, brain=brain
        ) as agent:
            await agent.ask("Hello.")
        (seen,) = brain.requests
        whole = len(seen.system.encode()) + len(msgspec.json.encode(seen.tools))
        ours = len(msgspec.json.encode([one for one in seen.tools if one["name"].startswith(OURS)]))
        show(f"prefix, {label}", f"{whole:,} bytes, about {whole // BYTES_PER_TOKEN:,} tokens")
        show("  of which the system tools", f"{ours:,} bytes, about {ours // BYTES_PER_TOKEN:,}")


async def main(searched):
    await size_prompt()
    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(7)]
    show("importing the plugin", f"{statistics.median(imports) * 1000:.1f} ms")
    Path("notes.txt").write_text("A line of ordinary length, as source files have.\n" * 500)
    subprocess.run(["git", "init", "-q"], check=True)
    for label, step, principal in (
        ("fs.read, 500 lines", call("fs.read", path="notes.txt"), OPERATOR),
        ("fs.write, checkpointed", lambda n: call("fs.write", path="a", content=f"{n}"), OPERATOR),
        ("shell.run true, in a repository", call("shell.run", command="true"), OPERATOR),
        ("shell.run true, for a guest", call("shell.run", command="true"), Guest("a")),
    ):
        show(label, f"{await time_tool(step, principal=principal):.1f} ms")

    files = sum(len(names) for _, _, names in os.walk(searched))
    print(f"fs.search in {files:,} files")
    for label, pattern in PATTERNS.items():
        step = call("fs.search", pattern=pattern, path=searched)
        ours, theirs = await time_tool(step, runs=9), time_ripgrep(pattern, searched)
        with mock.patch.dict(os.environ, PATH=""):
            without = await time_tool(step, runs=3)
        ratio = f"{ours:.0f} ms; rg {theirs:.0f} ms ({ours / theirs:.2f}x)"
        show(f"  {label}", f"{ratio}; without rg {without:.0f} ms")


if __name__ == "__main__":
    folder = os.path.abspath(sys.argv[1]) if sys.argv[1:] else sysconfig.get_path("stdlib")
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as workspace:
        os.environ["PROMUS_HOME"] = home
        os.chdir(workspace)
        asyncio.run(main(folder))
