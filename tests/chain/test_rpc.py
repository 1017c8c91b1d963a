import asyncio
import traceback

import pytest
from aiohttp import web

from promus_core.chain import Chain, HttpEndpoint, Network, RpcError, Unreachable
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.errors import ChainError
from support.programs import free_port

KEY = "shortkey1"
NETWORK = Network("test", 5)


def error(code, message):
    return lambda: web.json_response({"id": 1, "error": {"code": code, "message": message}})


@pytest.fixture
async def node():
    """Gives its scripted replies to all but `eth_chainId`, and then 7."""
    replies, asked = [], []

    async def handle(request):
        asked.append((await request.json())["method"])
        if asked[-1] == "eth_chainId" or not replies:
            return web.json_response({"result": "0x5" if asked[-1] == "eth_chainId" else "0x7"})
        if (reply := replies.pop(0)) == "drop":
            request.transport.close()
        if reply in ("drop", "hang"):
            await asyncio.Event().wait()
        return reply()

    application = web.Application()
    application.router.add_post(f"/v2/{KEY}", handle)
    runner = web.AppRunner(application, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}/v2/{KEY}", replies, asked
    await runner.cleanup()


def assert_safe(failure):
    assert "\n" not in str(failure)
    assert KEY not in "".join(traceback.format_exception(failure))


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda: web.Response(status=429), "limiting requests"),
        (error(-32005, f"Rate limit exceeded\nfor {KEY}"), "Rate limit exceeded for"),
        (lambda: web.Response(status=502, text="<html>"), "HTTP 502"),
        (lambda: web.Response(text="hello"), "no JSON-RPC answer"),
        ("drop", "broke off"),
    ],
)
async def test_reads_are_retried_a_few_times_and_writes_never(node, reply, message):
    url, replies, asked = node
    async with Chain(NETWORK, HttpEndpoint(url), retry_pauses=(0, 0)) as chain:
        replies += [reply] * 6
        with pytest.raises(Unreachable, match=message) as got:
            await chain.block_number()
        with pytest.raises(Unreachable):
            await chain.request("eth_sendRawTransaction", "0x00")
        assert await chain.block_number() == 7
    assert_safe(got.value)
    reads = ["eth_blockNumber"] * 3
    assert asked == ["eth_chainId", *reads, "eth_sendRawTransaction", *reads]


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [
        (error(-32000, f"bad project {KEY}"), RpcError, "refused eth_blockNumber: bad project"),
        (lambda: web.Response(status=401), ChainError, "refused access"),
        (lambda: web.json_response({"result": None}), Unreachable, "malformed"),
    ],
)
async def test_final_answers(node, reply, kind, message):
    url, replies, _ = node
    replies.append(reply)
    async with Chain(NETWORK, HttpEndpoint(url)) as chain:
        with pytest.raises(kind, match=message) as got:
            await chain.block_number()
    assert_safe(got.value)


async def test_a_node_that_never_answers(node):
    url, replies, _ = node
    replies.append("hang")
    async with Chain(NETWORK, HttpEndpoint(url, timeout=0.1), retry_pauses=()) as chain:
        with pytest.raises(Unreachable, match=r"did not answer within 0\.1 s"):
            await chain.block_number()


async def test_a_node_that_is_down():
    url = f"http://me:{KEY}@127.0.0.1:{free_port()}/{KEY}?k={KEY}"
    before = asyncio.all_tasks()
    async with Chain(NETWORK, HttpEndpoint(url), retry_pauses=(0,)) as chain:
        with pytest.raises(Unreachable, match=r"cannot be reached.*PROMUS_RPC_URL") as got:
            await chain.block_number()
    assert_safe(got.value)
    assert asyncio.all_tasks() == before


async def test_the_wrong_chain_is_asked_nothing_else(node, monkeypatch):
    url, _, asked = node
    monkeypatch.setenv("PROMUS_RPC_URL", url)
    async with open_chain(Config(), "anvil") as chain:
        for ask in (chain.block_number, lambda: chain.web3.eth.block_number):
            with pytest.raises(ChainError, match="serves chain 5, but anvil is chain 31337"):
                await ask()
    assert set(asked) == {"eth_chainId"}
