"""Two real Kubo nodes that can reach each other, and an offline one."""

import socket
from contextlib import ExitStack, asynccontextmanager
from unittest.mock import AsyncMock

import aiohttp
import attrs
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from promus_core import Config, ConfigError, IdentityError, Runtime
from promus_core.crypto import cid_of
from promus_core.history import prune_memory, replicate_agent, verify_agent
from promus_core.identity import replication
from promus_core.snapshot import Baseline
from promus_core.storage import pinning
from support.kubo import running_kubo
from support.pinning import running_pinning_service
from support.programs import free_port

API_TOKEN = "the-own-nodes-admin-token"


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with ExitStack() as stack:
        repos = (tmp_path_factory.mktemp(name) for name in ("near", "far"))
        yield [stack.enter_context(running_kubo(repo, online=True)) for repo in repos]


@pytest.fixture
def near(nodes):
    return nodes[0]


@pytest.fixture
def far(nodes):
    return nodes[1]


@pytest.fixture
def service(far, monkeypatch):
    with running_pinning_service(far) as service:
        monkeypatch.setenv("PROMUS_IPFS_API_TOKEN", API_TOKEN)
        monkeypatch.setenv("PROMUS_REPLICA_PINS", service.token)
        service.replica = {
            "kind": "pinning",
            "url": service.url,
            "token_env": "PROMUS_REPLICA_PINS",
        }
        yield service


async def digests(host):
    return [(await host.token()).keystore, *Baseline.of(host.config.folder).blocks()]


async def cids(host):
    return set(map(cid_of, await digests(host)))


async def told(host):
    heard = []

    async def hear(notice):
        heard.append(notice.message)

    async with Runtime(host.config, auto_sync=False, notify=hear):
        pass
    return heard


async def test_a_replicas_gateway_alone_restores_and_fills_the_new_hosts_store(
    create, restore, kubo, near, blocks
):
    host = await create(replicas=[{"kind": "kubo", "url": near.api_url}])
    assert (await host.status()).whole_copies == 1
    await host.sync({"user/a.md": "a" * 3000})
    assert await cids(host) <= near.pins()
    assert (await host.status()).whole_copies == 2
    for block in blocks.glob("*/*"):
        block.unlink()

    moved = await restore(host, near.gateway_url, backend="ipfs", ipfs_api_url=kubo.api_url)
    assert moved.files() == host.files()
    assert await cids(host) <= kubo.pins()

    down = f"http://127.0.0.1:{free_port()}"
    stranded = await restore(host, near.gateway_url, backend="ipfs", ipfs_api_url=down)
    assert stranded.files() == host.files()
    assert "cannot be reached" in (await stranded.status()).copies[0].problem

    assert (await host.sync()).tx is None  # its emptied store is filled from the replica
    assert {bytes.fromhex(block.name) for block in blocks.glob("*/*")} == set(await digests(host))


async def test_a_dead_replica_fails_no_sync_is_told_once_and_catches_up(create, near):
    url = f"http://127.0.0.1:{free_port()}"
    host = await create(replicas=[{"kind": "kubo", "url": url}])
    for text in ("one", "two"):
        assert (await host.sync({"user/a.md": text})).tx
    [message] = await told(host)
    assert f"The replica at {url} is behind" in message
    assert (await host.sync({"user/a.md": "three"})).tx
    assert await told(host) == []
    assert len((await verify_agent(host.config)).faults) == 1

    async with forwarding(url, near.api_url):
        assert (await host.sync()).tx is None
    status = await host.status()
    assert (status.whole_copies, status.notices) == (2, ())
    assert await cids(host) <= near.pins()


async def test_a_file_that_cannot_be_synced_keeps_nothing_from_the_replica(create, near):
    host = await create(replicas=[{"kind": "kubo", "url": near.api_url}])
    with pytest.raises(IdentityError, match="All is synced except 1"):
        await host.sync({"user/a\nb.md": "odd", "user/fine.md": "fine"})
    assert await cids(host) <= near.pins()


async def test_status_is_plain_about_copies_that_are_only_here(on_anvil, near, promus, monkeypatch):
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "local")
    promus("init", "--yes", "--network", "anvil")
    assert "only copy of this agent is on this machine" in promus("status").stdout
    with Config.load().folder.config_file.open("a") as config:
        config.write(f'\n[[storage.replicas]]\nkind = "kubo"\nurl = "{near.api_url}"\n')
    promus("sync")
    status = promus.json("status")
    assert (status["whole_copies"], status["only_copy_is_here"]) == (2, True)

    monkeypatch.setattr("promus_core.snapshot.copies.is_on_this_machine", lambda _url: False)
    assert promus.json("status")["only_copy_is_here"] is False
    promus("memory", "save", "user/a.md", input="a")
    monkeypatch.setattr(replication.Replication, "run", AsyncMock())
    promus("sync")
    assert "The last sync is only on this machine" in promus("status").stdout


async def test_a_silent_replica_is_given_up_on_and_then_left_alone(create):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        host = await create(replicas=[{"kind": "kubo", "url": url}])
        hurried = attrs.evolve(host.config.sync, replica_seconds=0.1)
        host.config = host.config.replace(sync=hurried)
        assert (await host.sync({"user/a.md": "a"})).tx
        await replicate_agent(host.config)
        status = await host.status()
    assert (status.unsynced, status.copies[1].problem) == (0, "It gave no answer in time.")


async def test_verify_repairs_each_copy_from_the_other(create, kubo, near):
    replicas = [{"kind": "kubo", "url": url} for url in (near.api_url, f"{kubo.api_url}/api/v0")]
    host = await create(backend="ipfs", ipfs_api_url=kubo.api_url, replicas=replicas)
    await host.sync({"user/a.md": "a"})
    keystore, first, second, third, *_ = await digests(host)
    kubo.file_of(first).write_bytes(b"rot")
    kubo.file_of(second).unlink()
    near.call("pin/rm", cid_of(third))
    near.file_of(keystore).write_bytes(b"rot")

    found = await verify_agent(host.config, repair=False)
    assert (found.restorable, found.whole_copies) == (True, 0)
    assert (await host.status()).whole_copies == 0
    found = await verify_agent(host.config)
    assert [(c.missing, c.damaged, c.repaired) for c in found.copies] == [(0, 2, 2), (1, 1, 2)]
    assert (found.whole_copies, found.faults, found.republished) == (2, [], None)
    assert (await host.status()).whole_copies == 2


async def test_a_pinning_service_fetches_serves_and_prunes(
    create, restore, near, far, service, wait_days
):
    service.dials = False
    replica = service.replica | {"gateway": far.gateway_url}
    host = await create(backend="ipfs", ipfs_api_url=near.api_url, replicas=[replica])
    await host.sync({"user/a.md": "old"})
    assert (await host.status()).whole_copies == 1
    await replicate_agent(host.config)
    old = await cids(host)
    assert old <= far.pins()
    assert len(service.pins) == len(old)

    service.dials = True
    await host.sync({"user/a.md": "new"})
    found = await verify_agent(host.config)
    assert (found.whole_copies, found.copies[1].read_back, found.faults) == (2, True, [])
    await wait_days(31)
    assert all(store.removed for store in (await prune_memory(host.config)).stores)
    assert {each["pin"]["cid"] for each in service.pins.values()} == await cids(host)
    assert (old - await cids(host)).isdisjoint(near.pins() | far.pins())
    assert (await restore(host, far.gateway_url)).files() == host.files()
    assert service.tokens_seen == {f"Bearer {service.token}"}


async def test_a_services_refusals_and_delays_are_named(create, near, service, monkeypatch):
    async def problem():
        await replicate_agent(host.config)
        return (await host.status()).copies[1].problem

    monkeypatch.setattr(pinning, "_POLL_PAUSES", (0, 0, 0))
    host = await create(backend="ipfs", ipfs_api_url=near.api_url, replicas=[service.replica])
    with monkeypatch.context() as patch:
        patch.delenv("PROMUS_REPLICA_PINS")
        assert "Check PROMUS_REPLICA_PINS" in await problem()
    service.is_broke = True
    assert "INSUFFICIENT_FUNDS" in await problem()
    service.is_broke, service.is_stuck = False, True
    monkeypatch.setattr(replication, "_LONGEST_LAG_SECONDS", 0)
    assert "lagged for an hour" in await problem()
    for pin in service.pins.values():
        pin["status"] = "failed"
    service.is_stuck = False
    assert await problem() is None
    assert len(service.pins) == len(await cids(host))
    assert (await verify_agent(host.config)).copies[1].read_back is False

    local = await create("local", replicas=[service.replica])
    assert "no Kubo node" in (await verify_agent(local.config)).faults[0]


def test_kubos_own_client_accepts_the_stand_in(near, service):
    cid = near.run("block", "put", "--cid-codec=raw", near.repo / "version").decode().strip()
    near.call("pin/remote/service/add", "stand-in", service.url, service.token)
    near.call("pin/remote/add", cid, service="stand-in", background="true")
    listed = near.call("pin/remote/ls", service="stand-in", cid=cid, status="pinning")
    assert listed["Cid"] == cid


@pytest.mark.parametrize(
    "line",
    [
        'url = "https://me:hunter2@node.example"',
        'url = "https://node.example/?key=hunter2"',
        'url = "node.example:5001"',
        'url = "https://node.example"\ntoken_env = "hunter2"',
        'url = "https://node.example"\ntoken_env = "PROMUS_IPFS_API_TOKEN"',
        'url = "https://node.example"\ntoken_env = "PROMUS_OPERATOR_KEY"',
    ],
)
def test_a_replica_can_neither_hold_a_secret_nor_name_another(line):
    with pytest.raises(ConfigError, match="A replica's") as error:
        Config().with_toml(f'[[storage.replicas]]\nkind = "kubo"\n{line}')
    assert "hunter2" not in str(error.value)


@asynccontextmanager
async def forwarding(url, origin):
    """A server comes up at `url`."""

    async def forward(request):
        headers = {"Content-Type": request.headers.get("Content-Type", "")}
        data = await request.read()
        async with aiohttp.request(
            "POST", origin + request.path_qs, data=data, headers=headers
        ) as answer:
            return web.Response(status=answer.status, body=await answer.read())

    async with RawTestServer(forward, port=int(url.rpartition(":")[2])):
        yield
