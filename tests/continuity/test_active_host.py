"""Only the active host listens and spends."""

import attrs
import pytest

from promus_core import Chain, ChainError, Config, ConfigError, IdentityError, Runtime
from promus_core.active_host import last_takeover, was_active
from promus_core.chain import AGENT_NFT
from promus_core.hosts import HostStatus, host_status, take_over
from promus_core.runtime.continuity import WATCH_SECONDS
from promus_core.state import State
from promus_core.wallet import Refused, Wallet, open_operator
from support.agents import Approver
from support.hosts import ALLOWANCE, PAYEE, TAKE_OVER, Feed, Told, mint, restore, serving


async def as_owner(agent, *call):
    async with open_operator(agent.config, agent.require(Chain)) as operator:
        await operator.send(AGENT_NFT.call(*call))


async def test_listeners_follow_the_takeover_there_and_back(devnet, tmp_path, make_agent, clock):
    first = await mint(tmp_path, **ALLOWANCE)
    second = await restore(first)
    feeds, told = (Feed(), Feed()), (Told(), Told())
    a = await make_agent(first, plugins=[feeds[0]], notify=told[0], auto_sync=False)
    b = await make_agent(second, plugins=[feeds[1]], notify=told[1], auto_sync=False)

    async def until_listening(*wanted):
        await clock.run_until(
            lambda: tuple(feed.is_listening for feed in feeds) == wanted, step=WATCH_SECONDS
        )

    async with serving(a), serving(b):
        await clock.run_until(lambda: told[1] and feeds[0].is_listening)
        assert (feeds[1].is_listening, last_takeover(a.require(State))) == (False, None)
        assert (await take_over(second, clock=clock)).tx
        with pytest.raises(Refused, match="only the active host"):
            await a.wallet.pay(PAYEE, "0.01")
        await until_listening(False, True)
        await b.wallet.pay(PAYEE, "0.02")
        await b.sync()
        assert (await take_over(second, clock=clock)).tx is None

        assert not (await take_over(first, clock=clock)).host.allowances_closed
        await until_listening(True, False)
        with pytest.raises(Refused, match=r"has 0\.01 ETH left"):
            await a.wallet.pay(PAYEE, "0.02")
    [notice] = told[0]
    assert "not the active host" in notice


async def test_a_sale_stops_the_host_with_one_notice(make_funded_agent, clock):
    feed, told = Feed(), Told()
    agent = await make_funded_agent(plugins=[feed], notify=told)
    async with serving(agent):
        await clock.run_until(lambda: feed.is_listening)
        await as_owner(agent, "transferFrom", agent.config.identity.operator, PAYEE, 1)
        later = clock.now() + 120
        await clock.run_until(lambda: not feed.is_listening and clock.now() > later, step=15)
    [notice] = told
    assert f"was transferred to {PAYEE}" in notice
    assert "promus handover finish" in notice
    with pytest.raises(IdentityError, match="has other keys"):
        await take_over(agent.config)


async def test_the_last_answer_stands_while_the_chain_is_down(
    devnet, tmp_path, make_agent, clock, monkeypatch
):
    first = await mint(tmp_path)
    configs, feeds, asked = (first, await restore(first)), (Feed(), Feed()), []

    async def down(*_request):
        asked.append(1)
        raise ChainError("The chain is down.")

    monkeypatch.setattr(Chain, "request", down)
    a, b = [await make_agent(c, plugins=[feed]) for c, feed in zip(configs, feeds, strict=True)]
    async with serving(a), serving(b):
        await clock.run_until(lambda: len(asked) > 6 and feeds[0].is_listening, step=WATCH_SECONDS)
        assert not feeds[1].is_listening


async def test_a_node_that_lags_does_not_undo_a_takeover(devnet, tmp_path, make_agent, clock):
    second = await restore(await mint(tmp_path), consent=TAKE_OVER)
    agent = await make_agent(second, plugins=[feed := Feed()])
    chain = agent.require(Chain)
    before = last_takeover(agent.require(State)).block - 1

    async def lagging():
        return before

    chain.network, chain.block_number = attrs.evolve(chain.network, local=False), lagging
    async with serving(agent):
        await clock.run_until(lambda: feed.is_listening)


async def test_a_host_that_the_owner_names_knows_since_when(devnet, tmp_path, make_agent, clock):
    agent = await make_agent(await restore(await mint(tmp_path)))
    state = agent.require(State)
    await as_owner(agent, "setActiveHost", 1, bytes.fromhex(state.host_id).ljust(32, b"\0"))
    async with serving(agent):
        await clock.run_until(lambda: was_active(state))
    assert last_takeover(state).block == await agent.require(Chain).block_number()


async def test_syncs_that_no_checkpoint_records_close_no_allowance(on_devnet, tmp_path):
    first = await mint(tmp_path, **ALLOWANCE)
    standby = await restore(first)
    for number, config in enumerate((first, standby, first, first, first)):
        (config.folder.memory / f"user/{number}.md").write_text("By hand.")
        async with Runtime(config, auto_sync=False) as agent:
            if number == 3:
                await agent.wallet.pay(PAYEE, "0.01")
            await agent.sync()
    assert not host_status(await restore(first, consent=TAKE_OVER)).allowances_closed


async def test_a_takeover_without_gas_leaves_the_agent_restored(on_devnet, tmp_path, caplog):
    first = await mint(tmp_path, **ALLOWANCE)
    async with Runtime(first, approve=Approver(True)) as agent:
        await agent.wallet.drain(PAYEE)
    second = await restore(first, consent=TAKE_OVER)
    assert (second.allowances, host_status(second).active) == (first.allowances, False)
    assert "`promus takeover` is still to do" in caplog.text


async def test_an_agent_with_no_token_has_nothing_to_take_over():
    with pytest.raises(ConfigError, match="its only host"):
        await take_over(Config())


@pytest.mark.parametrize("was_sent", [False, True])
async def test_a_takeover_that_is_cut_short_can_be_repeated(
    on_devnet, tmp_path, monkeypatch, was_sent
):
    second, send = await restore(await mint(tmp_path, **ALLOWANCE)), Wallet.take_over

    async def cut_short(wallet, **options):
        if was_sent:
            await send(wallet, **options)
        raise KeyError

    with monkeypatch.context() as fault:
        fault.setattr(Wallet, "take_over", cut_short)
        with pytest.raises(KeyError):
            await take_over(second)
    result = await take_over(second)
    assert (result.host, result.tx is None) == (HostStatus(True, False), was_sent)
    async with Runtime(second) as agent:
        assert last_takeover(agent.require(State))
        await agent.wallet.pay(PAYEE, "0.03")
