"""The examples and the docs' code, run as a reader would run them."""

import ast
import asyncio
import json
import re
import runpy
import subprocess
import sys

import aiohttp
import pytest

from promus_core.testing import call
from support.programs import REPOSITORY, free_port

EXAMPLES = REPOSITORY / "examples"


def test_embedding_takes_fifteen_lines_and_is_the_readmes_example(claude, capsys):
    claude.script = [call("lookup_order", number=7), lambda seen: seen.results[0]]
    runpy.run_path(str(EXAMPLES / "embed.py"))
    assert capsys.readouterr().out == "Order 7 left the warehouse this morning.\n"
    source = (EXAMPLES / "embed.py").read_text()
    assert len([line for line in source.splitlines() if line]) <= 15
    assert source in (REPOSITORY / "README.md").read_text()


def clerk(request):
    if request.results:
        return request.results[0]
    order = re.fullmatch(r"refund (\d+)", request.prompt)
    return call("refund", order=int(order[1])) if order else call("list_orders")


@pytest.fixture
async def shop(claude):
    claude.then, port = clerk, free_port()
    command = [sys.executable, "-m", "uvicorn", "support_agent:app", f"--port={port}"]
    with subprocess.Popen([*command, "--log-level=warning"], cwd=EXAMPLES) as server:
        try:
            async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
                while server.poll() is None:
                    try:
                        (await http.get("/docs")).close()
                        break
                    except aiohttp.ClientConnectionError:
                        await asyncio.sleep(0.05)
                yield http
        finally:
            server.terminate()


async def test_the_support_agent_streams_to_each_customer_their_own(shop):
    async def chat(name, text):
        headers = {"Authorization": f"Bearer {name}-token"}
        async with shop.post("/chat", json={"text": text}, headers=headers) as response:
            if not response.ok:
                return response.status
            return "".join([json.loads(line)["text"] async for line in response.content])

    answers = await asyncio.gather(*(chat(name, "orders?") for name in ["ann", "bob"] * 10))
    assert answers == ['{"7":1900,"8":25000}', '{"9":450}'] * 10
    assert await chat("bob", "refund 7") == "The customer has no order 7."
    assert await chat("ann", "refund 7") == "Refunded 1900 cents."
    assert await chat("ann", "refund 8") == "refund was not run: the operator said no."
    assert await chat("eve", "orders?") == 401
    assert (await shop.delete("/me", headers={"Authorization": "Bearer ann-token"})).status == 204


@pytest.mark.parametrize("page", ["sdk.md", "plugins.md"])
def test_the_docs_python_runs(page, claude, devnet, tmp_path):
    """A block that opens with a file's name must match that file. The rest run as one program."""
    text = (REPOSITORY / "docs" / page).read_text()
    program = []
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (examples/\S+)\n", block):
            assert block[named.end() :] in (REPOSITORY / named[1]).read_text()
        else:
            program.append(block)
    claude.then = lambda seen: '{"refund": true, "reason": "late"}'
    code = compile("\n".join(program), page, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if running := eval(code, {"__name__": "docs"}):
        asyncio.run(running)
