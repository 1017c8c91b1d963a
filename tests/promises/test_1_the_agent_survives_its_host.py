"""The operator's wallet and the token's reference restore all that was synced."""

import shutil

import pytest

from promus_core import Chain, Runtime
from promus_core.active_host import last_takeover
from promus_core.events import EventQueue
from promus_core.hosts import host_status
from promus_core.state import State
from promus_core.testing import ScriptedBrain
from promus_core.wallet import Refused
from support.agents import bytes_under
from support.hosts import ALLOWANCE, PAYEE, TAKE_OVER, Feed, mint, restore, serving


async def test_a_restored_agent_is_back_in_business_and_replays_nothing(
    network, tmp_path, clock, monkeypatch
):
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "local")
    allowances = [{"to": PAYEE, "per_day": "0.0003"}]
    old = await mint(tmp_path, network, allowances=allowances, brain={"model": "my-model"})
    feed = Feed(("item-1", "a guest's secret"))
    async with Runtime(old, plugins=[feed], brain=ScriptedBrain("ok"), clock=clock) as agent:
        agent.memory.save("user/boat.md", "The boat is called Halcyon.")
        agent.require(State).store("portable:cron").set("backup", {"every": "day"})
        await agent.wallet.pay(PAYEE, "0.0002")
        async with serving(agent):
            await clock.run_until(lambda: feed.accepted and not agent.require(EventQueue).lanes())
        await agent.sync()
        checkpoint_block = await agent.require(Chain).block_number()
    if network == "anvil":  # stands for a store that outlives the host
        shutil.copytree(old.home / "blocks", tmp_path / "new/blocks")
    shutil.rmtree(old.home)

    new = await restore(old, home=tmp_path / "new", consent=TAKE_OVER)
    assert new.replace(home=old.home) == old
    assert b"a guest's secret" not in bytes_under(new.home)
    assert (host_status(new).active, host_status(new).allowances_closed) == (True, False)
    feed = Feed(("item-1", "a guest's secret"), ("item-2", "news"))
    async with Runtime(new, plugins=[feed], brain=ScriptedBrain("ok"), clock=clock) as agent:
        assert (await agent.sync()).tx is None
        assert agent.memory.search("boat")[0].path == "user/boat.md"
        state = agent.require(State)
        assert state.store("portable:cron").items() == {"backup": {"every": "day"}}
        assert last_takeover(state).block == checkpoint_block + 1
        async with serving(agent):
            await clock.run_until(lambda: feed.is_listening)
        assert (feed.cursor_at_start, feed.accepted) == (0, ["item-2"])
        await agent.wallet.pay(PAYEE, "0.0001")
        with pytest.raises(Refused, match="has 0 ETH left"):
            await agent.wallet.pay(PAYEE, "0.00001")


async def test_a_payment_after_the_last_checkpoint_is_not_made_twice(on_devnet, tmp_path):
    old = await mint(tmp_path, **ALLOWANCE)
    async with Runtime(old) as agent:
        await agent.wallet.pay(PAYEE, "0.03")
    shutil.rmtree(old.home)

    new = await restore(old, consent=TAKE_OVER)
    newer = await restore(old, consent=TAKE_OVER)
    assert host_status(new).allowances_closed
    async with Runtime(newer) as agent:
        with pytest.raises(Refused, match="another host may have spent"):
            await agent.wallet.pay(PAYEE, "0.03")
