import asyncio
import os
import shutil
import socket
import sys

import pytest
import uvicorn

from promus_core import Decision, Guest
from support import mcp_server
from support.computer import Model, processes_named, write


@pytest.fixture
def entry(computer):
    script = shutil.copy(mcp_server.__file__, computer.home)
    return {"command": sys.executable, "args": [script]}


def with_servers(mode="off", *, answer=False, **servers):
    return Model(mode, answer=answer, system={"mcp": servers})


@pytest.fixture
async def url():
    app = mcp_server.build()
    for number in range(300):
        app.add_tool(lambda: "", name=f"filler_{number}", description="Does little. " * 10)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app.streamable_http_app(), log_config=None))
        serving = asyncio.create_task(server.serve([listener]))
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        await serving


async def test_a_stdio_server_from_start_to_crash_and_back(sandbox, entry, home, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "named")
    monkeypatch.setenv("OTHER_TOKEN", "unnamed")
    key = write(home / ".env", "secret")
    entry["env"] = {"TOKEN": "${NOTES_TOKEN}", "LEVEL": "${UNSET:-info}"}
    async with with_servers(notes=entry) as model:

        def call(name, outcome=model.use, **arguments):
            return outcome("mcp.call", server="notes", name=name, arguments=arguments)

        await model.use("fs.read", path=".")
        assert processes_named(entry["args"][0]) == []
        best = (await model.use("mcp.search", query="sum of numbers")).splitlines()[0]
        assert '"name":"add_numbers"' in best
        assert '"required":["a","b"]' in best
        assert await call("add_numbers", a=1, b=2) == "3"
        assert await call(mcp_server.LONG_NAME) == "long"
        assert await call("picture") == "The image follows."
        assert await call("notes://today") == "Buy milk."
        assert await call("notes://day/Monday") == "Nothing on Monday."
        assert "validation error" in await call("add_numbers", model.fail, a="x")
        assert "Unknown tool" in await call("missing", model.fail)
        await call("read_file", model.fail, path=str(key))
        environment = (await call("environment")).split()
        assert {"TOKEN=named", "LEVEL=info"} <= set(environment)
        assert [item for item in environment if "unnamed" in item or "PROMUS_" in item] == []
        assert "out of memory" in await call("crash", model.fail)
        assert await call("add_numbers", a=2, b=2) == "4"
    assert processes_named(entry["args"][0]) == []


async def test_only_a_trusted_server_runs_without_a_sandbox(entry, home, computer, monkeypatch):
    monkeypatch.setenv("PATH", str(computer.home))
    arguments = {"path": str(write(home / ".env", "secret"))}
    async with with_servers(plain=entry, trusted={**entry, "trusted": True}) as model:
        call = {"name": "read_file", "arguments": arguments}
        assert "not marked trusted" in await model.fail("mcp.call", server="plain", **call)
        assert await model.use("mcp.call", server="trusted", **call) == "secret"


async def test_an_http_server_with_many_tools_behind_the_gate(url, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "abc")
    server = {"url": url, "headers": {"X-Token": "Bearer ${API_TOKEN}"}}
    async with with_servers("prompt", answer=Decision.SESSION, remote=server) as model:
        listing = await model.use("mcp.search")
        assert "remote: add_numbers, " in listing
        assert len(listing) < 4000
        assert '"name":"filler_299"' in await model.use("mcp.search", query="filler_299")
        assert "notes://today" in await model.use("mcp.search", query="plan")
        assert model.asked == []
        for name, value in (("x-token", "Bearer abc"), ("content-type", "application/json")):
            call = {"server": "remote", "name": "header", "arguments": {"name": name}}
            assert await model.use("mcp.call", **call) == value
        model.answer = False
        await model.fail("mcp.call", server="remote", name="notes://today")
        assert "Did you mean 'remote'?" in await model.fail("mcp.call", server="remot", name="a")
    assert [request.covers for request in model.asked] == [
        "mcp.call: header on remote",
        "mcp.call: notes://today on remote",
    ]
    assert all(seen.tools == model.brain.requests[0].tools for seen in model.brain.requests)
    assert "filler" not in str(model.brain.requests[0].tools)


async def test_guests_reach_only_shared_servers(url):
    async with with_servers(private={"url": url}, public={"url": url, "shared": True}) as model:
        listing = await model.use("mcp.search", who=Guest("a"))
        assert ("public:" in listing, "private" in listing) == (True, False)
        refusal = await model.fail("mcp.call", who=Guest("a"), server="private", name="picture")
        assert "no MCP server" in refusal


async def test_broken_servers_are_reported_and_the_rest_still_serve(sandbox, url, monkeypatch):
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", "0x01")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = with_servers(
            good={"url": url},
            down={"url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1?api_key=hunter2"},
            lost={"url": f"{url}-typo?api_key=hunter2"},
            absent={"command": "no-such-program"},
            flood={"command": "cat", "args": ["/dev/zero"]},
            unset={"command": "true", "env": {"A": "${UNSET}"}},
            greedy={"url": url, "headers": {"A": "${PROMUS_OPERATOR_KEY}"}},
        )
        async with model:
            listing = await model.use("mcp.search")
    assert "good: add_numbers" in listing
    assert listing.count("is unavailable") == 6
    for cause in ("no-such-program", "20,000,000 bytes", "variable UNSET", "never passed on"):
        assert cause in listing
    assert "hunter2" not in listing


async def test_a_server_that_never_answers_leaks_nothing_in_100_tries(sandbox):
    marker = f"60.{int.from_bytes(os.urandom(6))}"
    silent = {"command": "sh", "args": ["-c", f"sleep {marker} & wait"]}
    # Some give up while the sandbox is still being built, and some after.
    servers = {f"s{n}": {**silent, "start_seconds": 0.005 * 2**n} for n in range(5)}
    async with with_servers(**servers) as model:
        await model.use("mcp.search")
        before = len(os.listdir("/dev/fd")), len(asyncio.all_tasks())
        for _ in range(20):
            assert (await model.use("mcp.search")).count("No answer in") == 5
        assert processes_named(marker) == []
        assert (len(os.listdir("/dev/fd")), len(asyncio.all_tasks())) == before
