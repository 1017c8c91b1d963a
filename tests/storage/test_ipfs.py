import asyncio
import os
from contextlib import aclosing, asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from promus_core.config import Config
from promus_core.crypto import cid_of
from promus_core.errors import ConfigError, StorageError
from promus_core.storage import digest_of, http, ipfs, open_ipfs

TOKEN = "a-token-for-the-api-alone"
CONTENT = os.urandom(40)
BLOCKS = {digest_of(CONTENT): CONTENT}


@pytest.fixture
def store_with(monkeypatch):
    def open_store(**settings):
        for name in ("API_URL", "GATEWAY", "API_TOKEN"):
            monkeypatch.setenv(f"PROMUS_IPFS_{name}", settings.get(name.lower(), ""))
        return aclosing(open_ipfs(Config()))

    return open_store


@asynccontextmanager
async def serving(handler):
    async with RawTestServer(handler) as server:
        yield str(server.make_url(""))


@asynccontextmanager
async def proxy(origin, token=None):
    """Forwards to `origin`, wanting `token` if given. Yields its URL and the credentials seen."""
    seen = []

    async def forward(request):
        seen.append(request.headers.get("Authorization"))
        if token and seen[-1] != f"Bearer {token}":
            return web.Response(status=401)
        headers = {"Content-Type": request.headers.get("Content-Type", "")}
        async with aiohttp.request(
            request.method, origin + request.path_qs, data=await request.read(), headers=headers
        ) as answer:
            return web.Response(status=answer.status, body=await answer.read())

    async with serving(forward) as url:
        yield url, seen


@pytest.fixture
async def stopped_url():
    async with serving(None) as url:
        pass
    return url


async def test_a_batch_is_one_request_and_every_block_is_pinned(kubo, store_with):
    blocks = {digest_of(content): content for content in (os.urandom(9) for _ in range(30))}
    async with proxy(kubo.api_url) as (url, seen), store_with(api_url=url) as store:
        await store.put(blocks)
    assert seen == [None]
    assert set(map(cid_of, blocks)) <= set(kubo.run("pin", "ls", "--quiet").decode().split())


async def test_the_token_goes_to_the_api_alone(kubo, store_with):
    async with (
        proxy(kubo.api_url, TOKEN) as (api, at_api),
        proxy(kubo.gateway_url.removesuffix("/ipfs")) as (gateway, at_gateway),
    ):
        async with store_with(api_url=api, gateway=gateway, api_token=f"{TOKEN}\n") as store:
            await store.put(BLOCKS)
            assert await store.find([*BLOCKS, os.urandom(32)]) == BLOCKS
        assert (set(at_api), at_gateway) == ({f"Bearer {TOKEN}"}, [None])

        async with store_with(api_url=api, api_token="wrong") as store:
            with pytest.raises(StorageError, match="Check PROMUS_IPFS_API_TOKEN"):
                await store.put(BLOCKS)


@pytest.mark.parametrize("ending", ["", "/", "/ipfs", "/ipfs/"])
async def test_the_gateway_serves_alone_or_when_the_api_is_down(
    kubo, store_with, stopped_url, ending
):
    gateway = kubo.gateway_url.removesuffix("/ipfs") + ending
    async with store_with(api_url=f"{kubo.api_url}/api/v0/") as store:
        await store.put(BLOCKS)
    async with store_with(api_url=stopped_url, gateway=gateway) as store:
        assert await store.get(BLOCKS) == BLOCKS
        with pytest.raises(StorageError, match=r"cannot be reached.*ipfs daemon"):
            await store.put(BLOCKS)
    async with store_with(gateway=gateway) as store:
        assert await store.find([*BLOCKS, os.urandom(32)]) == BLOCKS
        with pytest.raises(StorageError, match="Set PROMUS_IPFS_API_URL"):
            await store.put(BLOCKS)


async def test_an_outage_is_not_taken_for_a_missing_block(store_with, stopped_url):
    url = stopped_url.replace("//", "//me:hunter2@")
    async with store_with(api_url=url) as store:
        with pytest.raises(StorageError, match="cannot be reached") as error:
            await store.find(BLOCKS)
    assert "hunter2" not in str(error.value) + store.location


async def test_a_put_that_stops_halfway_or_reaches_another_server_fails(store_with):
    async def answer(request):
        return web.Response(text="<html>Welcome</html>")

    async with serving(answer) as url, store_with(api_url=url) as store:
        with pytest.raises(StorageError, match="did not keep every block"):
            await store.put(BLOCKS)


async def test_a_silent_node_times_out(store_with, monkeypatch):
    async def hang(request):
        await released.wait()
        return web.Response()

    released = asyncio.Event()
    monkeypatch.setattr(http, "_TIMEOUT", aiohttp.ClientTimeout(sock_read=0.05))
    async with serving(hang) as url, store_with(api_url=url) as store:
        with pytest.raises(StorageError, match="did not answer in time"):
            await store.get(BLOCKS)
        released.set()


async def test_an_endless_answer_is_cut_off(store_with):
    async def flood(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(bytes(65536))
            await asyncio.sleep(0)

    async with serving(flood) as url, store_with(gateway=url) as store:
        with pytest.raises(StorageError, match="corrupt"):
            await store.get(BLOCKS)


@pytest.mark.parametrize(
    "url", ["localhost:5001", "/ip4/127.0.0.1/tcp/5001", "http://[", "http://"]
)
def test_a_malformed_url_is_a_config_error(store_with, url):
    with pytest.raises(ConfigError, match="not an http"):
        store_with(api_url=url)


@pytest.mark.parametrize(
    ("host", "here"), [("localhost", True), ("[::1]", True), ("node.example", False)]
)
def test_only_loopback_counts_as_this_machine(host, here):
    assert ipfs.KuboStore(f"http://{host}:5001").on_this_machine is here
