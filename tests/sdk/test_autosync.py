"""When memory is synced without being asked."""

import asyncio

from promus_core import Chain, Runtime, Wallet, hookimpl, inspect_agent
from promus_core.chain import ETHER
from promus_core.config import StorageConfig
from promus_core.config.identity import Replica
from promus_core.errors import StorageError
from promus_core.ledger import Ledger
from promus_core.snapshot import count_unsynced
from promus_core.state import State
from promus_core.storage import open_local
from promus_core.testing import ScriptedBrain, call
from support.hosts import restore


class Flaky:
    """The local store as a plugin's backend, with a switch for outages and one for stalls."""

    def __init__(self):
        self.down, self.flowing, self.entered = False, asyncio.Event(), asyncio.Event()
        self.flowing.set()

    @hookimpl
    def register_storage_backends(self, backends):
        backends.add("flaky", self.open)

    def open(self, config):
        store = open_local(config)
        put = store.put

        async def flaky_put(blocks):
            self.entered.set()
            await self.flowing.wait()
            if self.down:
                raise StorageError("The store is down.")
            await put(blocks)

        store.put = flaky_put
        return store


FLAKY = {"storage": StorageConfig(backend="flaky")}


async def version(agent):
    return (
        await inspect_agent(config=agent.config.replace(storage=StorageConfig()), raw=True)
    ).version


def is_synced(agent):
    return count_unsynced(agent.config.folder).files == 0


async def test_a_fixture_agent_is_minted_and_funded(make_funded_agent, clock):
    first, second = await make_funded_agent(), await make_funded_agent()
    assert await first.wallet.balance() == await second.require(Wallet).balance() == ETHER
    assert first.wallet.address == first.config.identity.agent != second.wallet.address
    clock.advance(1000)
    assert abs((await first.require(Chain).block()).timestamp - clock.now()) < 60


async def test_changes_are_batched_into_one_transaction_after_the_delay(make_funded_agent, clock):
    agent = await make_funded_agent()
    agent.memory.save("user/a.md", "One.")
    (agent.config.folder.memory / "user/by-hand.md").write_text("Two.")
    await asyncio.sleep(0.05)
    assert await version(agent) == 1
    clock.advance(30)
    await clock.run_until(lambda: is_synced(agent))
    assert await version(agent) == 2


async def test_the_log_alone_waits_for_the_hour_and_no_sync_causes_another(
    make_funded_agent, clock
):
    agent = await make_funded_agent(brain=ScriptedBrain("ok"))
    await agent.ask("hi")
    clock.advance(1800)
    await asyncio.sleep(0.1)
    assert await version(agent) == 1
    await clock.run_until(lambda: not count_unsynced(agent.config.folder).log, step=600)
    assert (await agent.sync()).tx is None
    assert await version(agent) == 2


async def test_memory_is_synced_on_exit_and_the_log_alone_is_not(make_funded_agent):
    agent = await make_funded_agent()
    note = call("memory.save", path="user/a.md", content="One.")
    for steps, expected in ((["ok"], 1), ([note, "ok"], 2)):
        async with Runtime(agent.config, brain=ScriptedBrain(*steps)) as visit:
            await visit.ask("hi")
        assert await version(agent) == expected


async def test_a_turn_does_not_wait_for_a_sync(make_funded_agent, clock):
    store, note = Flaky(), call("memory.save", path="user/b.md", content="Two.")
    agent = await make_funded_agent(FLAKY, plugins=[store], brain=ScriptedBrain(note, "saved"))
    store.flowing.clear()
    agent.memory.save("user/a.md", "One.")
    await clock.run_until(store.entered.is_set, step=30)
    assert (await agent.ask("save")).text == "saved"
    store.flowing.set()
    await clock.run_until(lambda: is_synced(agent), step=30)


async def test_an_outage_is_told_once_and_caught_up(make_funded_agent, clock):
    store, told = Flaky(), []

    async def notify(notice):
        told.append(notice.message)

    agent = await make_funded_agent(FLAKY, plugins=[store], notify=notify)
    store.down = True
    agent.memory.save("user/a.md", "One.")
    for _attempt in range(2):
        store.entered.clear()
        await clock.run_until(store.entered.is_set, step=30)
    assert (await agent.status()).unsynced == 1
    store.down = False
    await clock.run_until(lambda: is_synced(agent), step=30)
    assert told == ["Memory is safe on this host but not synced. The store is down."]


async def test_a_running_agent_takes_in_what_another_host_published(make_funded_agent, clock):
    agent = await make_funded_agent()
    async with Runtime(await restore(agent.config), auto_sync=False) as other:
        other.memory.save("user/boat.md", "Halcyon.")
        await other.sync()
    await clock.run_until(lambda: agent.memory.search("Halcyon"), step=30)
    assert await version(agent) == 2


async def test_a_new_checkpoint_alone_waits_for_the_hour(make_funded_agent, clock):
    agent = await make_funded_agent()
    agent.require(State).store("portable:cron").set("backup", 1)
    clock.advance(1800)
    await asyncio.sleep(0.1)
    assert await version(agent) == 1
    await clock.run_until(lambda: agent.require(Ledger).lines(), step=600)
    assert (await agent.sync()).tx is None
    assert await version(agent) == 2


async def test_a_replica_is_filled_in_the_background(make_funded_agent, clock, kubo):
    storage = StorageConfig(replicas=[Replica(kind="kubo", url=kubo.api_url)])
    agent = await make_funded_agent({"storage": storage})
    keystore = (await inspect_agent(config=agent.config, raw=True)).slots[0]
    before = set(kubo.block_files())
    await clock.run_until(
        lambda: keystore.size in {file.stat().st_size for file in set(kubo.block_files()) - before},
        step=300,
    )
    assert await version(agent) == 1
