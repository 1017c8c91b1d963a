"""An agent's whole life: on the devnet with the local store, and on anvil with Kubo."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from promus_core.activity import ActivityLog
from promus_core.chain import AGENT_NFT
from promus_core.clock import Clock
from promus_core.devnet import open_chain
from promus_core.errors import ChainError, ConfigError, StorageError
from promus_core.identity import SyncResult, chain_status, inspect
from promus_core.identity.host_keys import load_keys
from promus_core.snapshot import Conflict
from promus_core.state import State
from support.programs import free_port

NOTES = {"agent/persona-of-ada.md": "Ada is patient. " * 9, "user/allergies.md": "No walnuts."}


@pytest.fixture
def kubo_store(kubo, monkeypatch):
    monkeypatch.setenv("PROMUS_IPFS_API_URL", kubo.api_url)
    return kubo


@pytest.fixture
def stored_blocks(network, request):
    if network == "devnet":
        return lambda: list((Path(os.environ["PROMUS_DEVNET"]) / "blocks").glob("*/*"))
    return request.getfixturevalue("kubo_store").block_files


async def status_of(host):
    async with open_chain(host.config) as chain:
        with closing(State(host.config.folder.state_file)) as state:
            return await chain_status(host.config, chain, state.host_id)


async def published_on_chain(host, first_block):
    async with open_chain(host.config) as chain:
        events = await chain.events(AGENT_NFT, "HeadsChanged", first_block, "latest")
        hashes = [event.log.transaction for event in events]
        sent = [await chain.request("eth_getTransactionByHash", each) for each in hashes]
    return [bytes.fromhex(transaction["input"][2:]) for transaction in sent]


async def test_the_agent_survives_its_host(network, stored_blocks, new_host):
    old, new, steps = new_host(network), new_host(network), []
    old.write({"agent/persona-of-ada.md": "Ada is new."})
    identity = await old.mint()
    assert await old.mint() == identity
    assert old.config.folder.keys_file.stat().st_mode & 0o777 == 0o600
    minted_at = (await old.record())["changedAtBlock"]
    async with open_chain(old.config) as chain:
        assert await chain.balance(identity.agent) == chain.network.gas_money
        assert await chain.nonce(identity.operator) == 1
    assert await old.sync() == SyncResult(0, 0, None)

    old.write(NOTES)
    log = ActivityLog(old.config.folder.activity, "host", Clock())
    log.record("saved-a-note")
    log.close()
    synced = await old.sync()
    assert (synced.changed, len(synced.tx), old.unsynced()) == (2, 66, 0)
    assert await old.sync() == SyncResult(0, 0, None)
    keys = load_keys(old.config.folder).keys
    shutil.rmtree(old.config.home)

    restored = await new.restore(identity.ref, progress=lambda *step: steps.append(step))
    assert (restored.network, restored.identity, restored.files) == (network, identity, 2)
    assert new.files() == NOTES
    assert ActivityLog(new.config.folder.activity, "new", Clock()).tail(1)[0]["host"] == "host"
    assert steps[0] == ("Fetching the agent slot", 1, 1)
    assert await new.sync() == SyncResult(0, 0, None)

    sent = await published_on_chain(new, minted_at)
    assert len(sent) == 2
    assert stored_blocks()
    public = b"".join([*sent, *(file.read_bytes() for file in stored_blocks())])
    private = [b"persona-of", b"allergies", b"Ada is", b"walnuts", b"saved-a-note", b".jsonl"]
    private += [keys.wallet, keys.inbox, keys.agent, keys.user]
    assert [secret for secret in private if secret in public] == []


async def test_the_old_host_merges_with_the_new_one(network, stored_blocks, new_host):
    old, new = new_host(network), new_host(network)
    old.write(NOTES)
    await old.mint()
    await new.restore(old.ref)
    new.write({"user/allergies.md": "new", "user/from-new.md": "new"})
    await new.sync()
    status = await status_of(old)
    assert (status.behind, status.active_here, status.version) == (True, True, 2)
    assert (await status_of(new)).active_host == status.active_host
    assert isinstance(msgspec.to_builtins(status)["balance_wei"], str)

    old.write({"user/allergies.md": "old", "user/from-old.md": "old"})
    merged = await old.sync()
    assert merged.conflicts == (
        Conflict("user/allergies.md", "user/allergies.conflict-cba06b57.md"),
    )
    assert (merged.changed, merged.pulled) == (2, 2)
    assert await new.sync() == SyncResult(0, 0, None, pulled=2)
    assert old.files() == new.files()
    assert len(new.files()) == 5
    status = await status_of(new)
    assert (status.behind, status.active_here, status.keys_current) == (False, False, True)


async def test_inspect_needs_keys_only_for_the_contents(first, new_host, blocks, monkeypatch):
    (first.memory / "agent/logo.png").write_bytes(b"\x89PNG")
    await first.sync()
    elsewhere = new_host()
    seen = await inspect(elsewhere.config, "devnet:1", elsewhere.open_store)
    assert not elsewhere.config.folder.root.exists()
    keystore, agent, user = seen.slots
    assert keystore.recipients == ("unlock",)
    assert [(file.path, file.text) for file in agent.files + user.files] == [
        ("agent/logo.png", None),
        ("agent/persona.md", "kind"),
        ("user/prefs.md", "tea"),
    ]

    monkeypatch.setenv("PROMUS_OPERATOR_KEY", "not even a key")
    assert (await inspect(first.config, None, first.open_store, slot="user")).slots == (user,)
    raw = await inspect(elsewhere.config, first.ref, elsewhere.open_store, raw=True)
    for slot in msgspec.to_builtins(raw)["slots"]:
        block = next(blocks.glob(f"*/{slot['digest'][2:]}")).read_bytes()
        assert (slot["size"], slot["files"], slot["cid"][:7]) == (len(block), None, "bafkrei")
        assert bytes.fromhex(slot["sample"]) in block

    shutil.rmtree(blocks)
    raw = await inspect(elsewhere.config, first.ref, elsewhere.open_store, raw=True)
    assert (raw.slots[1].digest, "is not in" in raw.slots[1].problem) == (agent.digest, True)
    with pytest.raises(ConfigError, match="Did you mean 'user'"):
        await inspect(first.config, None, first.open_store, slot="users")


async def test_a_gateway_alone_restores_and_the_next_sync_fills_the_new_store(
    on_anvil, kubo_store, new_host, monkeypatch
):
    old, new, third = (new_host("anvil") for _ in range(3))
    old.write(NOTES)
    await old.mint()
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "local")
    await new.restore(old.ref, source_url=kubo_store.gateway_url)
    new.write({"user/new.md": "new"})
    await new.sync()

    shutil.copytree(new.config.home / "blocks", third.config.home / "blocks")
    await third.restore(old.ref)
    assert third.files() == NOTES | {"user/new.md": "new"}


async def test_an_outage_costs_nothing(on_anvil, kubo_store, new_host, monkeypatch):
    host = new_host("anvil")
    await host.mint()
    host.write(NOTES)
    for variable, error in [("PROMUS_IPFS_API_URL", StorageError), ("PROMUS_RPC_URL", ChainError)]:
        with monkeypatch.context() as outage:
            outage.setenv(variable, f"http://127.0.0.1:{free_port()}")
            with pytest.raises(error, match=variable):
                await host.sync()
        assert host.unsynced() == 2
    assert (await host.sync()).changed == 2
