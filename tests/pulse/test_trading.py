import asyncio
import runpy
import sys
from decimal import Decimal

import attrs
import pytest
from aiohttp import web

from chain.samples import new_address
from promus_core import Chain, ConfigError, Guest, WalletError
from promus_core.chain import DEVNET, ETHER, suite_of
from promus_core.config import Grant
from promus_core.testing import ScriptedBrain, call
from promus_core.wallet import Refused
from promus_plugin_onchain.pulse import Pulse, PulseError, SwapFailed
from promus_plugin_onchain.pulse.hook import bundled
from pulse.actors import (
    in_state,
    kinds,
    once_committed,
    own,
    sent_count,
    serving,
    uniswap_folder,
    until,
)
from support.money import allowance, as_operator, balance
from support.programs import REPOSITORY

ROUTER = suite_of(DEVNET).router
DEPTH = 2236 * ETHER  # nearly all of the pool's liquidity


@pytest.fixture
def open_trader(pool, open_agent):
    async def open_(*allowances, floor="1900", pulse=None, settings=None, **options):
        pairs = [
            {"sell": "ETH", "buy": pool.token.address.lower(), "min_price": floor},
            {"sell": pool.token.address, "buy": "eth", "min_price": "0.0004"},
        ]
        settings = {"allowances": allowances, **(settings or {})}
        return await open_agent({"pairs": pairs, **(pulse or {})}, settings, **options)

    return open_


def sell_ether(agent, pool, amount="0.1", **options):
    return agent.require(Pulse).trading.trade("ETH", pool.token.address, amount, "Why.", **options)


async def change_liquidity(agent, pool, liquidity):
    key = ("0x" + "00" * 20, pool.token.address, 3000, 60, pool.hook.address)
    helper = bundled("LiquidityHelper", pool.manager.address)
    if liquidity > 0:
        await as_operator(agent, pool.token.call("approve", helper.address, 2**255))
    await as_operator(
        agent, helper.call("modify", key, liquidity, value=50 * ETHER * (liquidity > 0))
    )


async def test_the_model_trades_within_the_floor_and_the_allowance(open_trader, pool, clock):
    def trade(amount, buy=pool.token.address):
        return call("pulse.trade", sell="ETH", buy=buy, amount=amount, reason="Why.")

    brain = ScriptedBrain(trade("0.1"), trade("0.1"), trade("0.8"), trade("0.01", "ETH"), "Done.")
    pulse = {"commit_payments": True}  # a swap needs no second commitment
    agent = await open_trader(
        allowance(ROUTER.address, "0.15"), floor="1970", pulse=pulse, brain=brain
    )
    await once_committed(agent, clock, agent.ask("Trade."))

    kept, over, cheap, unlisted = brain.results
    assert "keeping commitment 1 (self-attested)" in kept
    assert "not signed, as its allowance has 0.05" in over
    assert "price floor asks for 1576 pUSD" in cheap
    assert "has no price floor" in unlisted
    assert kinds(agent) == ["housekeeping", "swap"]
    assert 199 * ETHER < await balance(agent, agent.wallet.address, pool.token) < 200 * ETHER
    tally = (await own(agent).score()).tally
    assert (tally.kept, tally.executed, tally.pending, own(agent).promises.all()) == (1, 1, 0, [])


async def test_a_token_sale_asks_once_before_committing_and_approves_exactly(
    open_trader, pool, clock
):
    asked, answers = [], [False, True]

    async def approve(request):
        asked.append((request.summary.splitlines()[0], await sent_count(agent)))
        return answers.pop(0)

    agent = await open_trader(approve=approve)
    await as_operator(agent, pool.token.call("mint", agent.wallet.address, 500 * ETHER))
    request = pool.token.address, "ETH", "200", "Why."
    trading = agent.require(Pulse).trading
    with pytest.raises(Refused):
        await trading.trade(*request)
    trade = await once_committed(agent, clock, trading.trade(*request))

    assert [sent for _, sent in asked] == [0, 0]
    assert asked[1][0].startswith(f"Swap 200 pUSD (token {pool.token.address}) for at least 0.099")
    assert trade.amount_in == 200 * ETHER
    left = pool.token.call("allowance", agent.wallet.address, ROUTER.address)
    assert await agent.require(Chain).read(left) == 0
    again = await trading.retry(trade.commitment.id)
    assert (again.tx, again.repeated, await sent_count(agent)) == (trade.tx, True, 3)


async def test_the_wallet_signs_no_drift_and_no_swap_for_another(open_trader, pool, clock):
    agent = await open_trader(allowance("*", "1"))
    trading = agent.require(Pulse).trading
    for amount, options, error in [
        ("0", {}, PulseError),
        ("-1", {}, ConfigError),
        ("2", {}, PulseError),
        ("0.1", {"min_price": "2000"}, PulseError),
    ]:
        with pytest.raises(error):
            await sell_ether(agent, pool, amount, **options)
    intent = (await trading.plan("ETH", pool.token.address, "0.1", min_price="1")).intent
    assert intent.min_out > 198 * ETHER
    made = await own(agent).commit(intent.action, "Why.", venue=intent.hook)
    nonce = (await own(agent).promise_of(made)).nonce
    clock.advance(31)
    gift = (*intent.terms[:3], new_address(), *intent.terms[4:])
    for terms, used, words in [
        (intent.terms, bytes(32), "would be a violation"),
        (attrs.evolve(intent, min_out=0).terms, nonce, "would be a violation"),
        (gift, nonce, "only for itself"),
    ]:
        with pytest.raises(WalletError, match=words):
            await agent.wallet.swap(terms, lambda used=used: asyncio.sleep(0, (made.id, used, "k")))
    with pytest.raises(WalletError, match="own contracts"):
        await agent.wallet.pay(ROUTER.address, "0.1")
    assert await sent_count(agent) == 1

    await own(agent).reveal(made.id)
    assert (await trading.retry(made.id)).commitment.executed


async def test_a_failed_swap_gives_its_retry_and_the_keeper_finishes_it(open_trader, pool, clock):
    agent = await open_trader(allowance(ROUTER.address, "1"))

    async def drain(_task):
        await change_liquidity(agent, pool, -DEPTH)

    with pytest.raises(SwapFailed, match="TooLittleOut") as failure:
        await once_committed(agent, clock, sell_ether(agent, pool), drain)
    assert failure.value.retry == "promus pulse retry 1"
    with pytest.raises(SwapFailed, match="pool now gives"):
        await sell_ether(agent, pool)
    with pytest.raises(PulseError, match="at a lower price"):
        await sell_ether(agent, pool, min_price="1990")
    await change_liquidity(agent, pool, DEPTH - ETHER)
    stricter = await open_trader(allowance(ROUTER.address, "1"), floor="1999")
    with pytest.raises(SwapFailed, match="below the price floor"):
        await stricter.require(Pulse).trading.retry(1)

    async with serving(agent):
        await in_state(agent, 1, "revealed", executed=True)
    assert (await sell_ether(agent, pool)).repeated
    assert kinds(agent) == ["housekeeping", "swap"]


async def test_the_keeper_spends_only_as_the_asker_could_and_then_reveals(open_trader, pool, clock):
    asked = []

    async def approve(request):
        asked.append(request.principal)
        return False

    def grant(*tools):
        return {"guests": Grant(tools=tools)}

    brain = ScriptedBrain(
        call("pulse.trade", sell="ETH", buy=pool.token.address, amount="0.1", reason="Why.")
    )
    agent = await open_trader(allowance("*", "1"), settings=grant("pulse.*"), brain=brain)

    async def kill(task):
        task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await once_committed(agent, clock, agent.ask("Go.", principal=Guest("ann")), kill)
    revoked = await open_trader(allowance("*", "1"), settings=grant(), approve=approve)

    async def has_given_up():
        return not own(revoked).promises.all()[0].trade

    async with serving(revoked):
        await until(has_given_up)
        clock.advance(2800)
        await in_state(revoked, 1, "revealed")
    assert asked == [Guest("ann")]
    assert await balance(agent, agent.wallet.address, pool.token) == 0


class TradingApi:
    def __init__(self):
        self.price = Decimal(1995)

    async def quote(self, request):
        if request.headers.get("x-api-key") != "trading-test-key":
            return web.json_response({"errorCode": "Unauthorized"}, status=401)
        body = await request.json()
        texts = ("amount", "tokenIn", "tokenOut", "tokenInChainId", "tokenOutChainId", "swapper")
        if body["type"] != "EXACT_INPUT" or not all(isinstance(body.get(k), str) for k in texts):
            return web.json_response({"errorCode": "VALIDATION_ERROR"}, status=400)
        if self.price is None or not set(body.get("protocols", "?")) <= {"V2", "V3", "V4"}:
            return web.json_response({"routing": "DUTCH_V2", "quote": {"orderInfo": {}}})
        output = {"amount": str(int(int(body["amount"]) * self.price))}
        return web.json_response({"routing": "CLASSIC", "quote": {"output": output}})


async def test_the_trading_api_can_raise_the_minimum_and_never_lower_it(
    open_trader, pool, serve, monkeypatch
):
    api = TradingApi()
    async with serve("/v1/quote", api.quote) as server:
        agent = await open_trader(pulse={"trading_api_url": f"{server.url}/v1/"})

        def plan():
            return agent.require(Pulse).trading.plan("ETH", pool.token.address, "0.1")

        on_chain = await plan()
        monkeypatch.setenv("UNISWAP_API_KEY", "a-revoked-test-key")
        with pytest.raises(PulseError, match="Check UNISWAP_API_KEY"):
            await plan()
        monkeypatch.setenv("UNISWAP_API_KEY", "trading-test-key")
        quoted = await plan()
        assert (on_chain.source, quoted.source) == ("pool", "uniswap-api")
        assert quoted.intent.min_out == 1985025 * 10**14
        api.price = Decimal(5)
        assert await plan() == on_chain
        for api.price, words in [(Decimal(2100), "pool to catch up"), (None, "gave no quote")]:
            with pytest.raises(PulseError, match=words):
                await plan()


def test_the_example(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["commit_and_swap.py", str(uniswap_folder())])
    runpy.run_path(str(REPOSITORY / "examples" / "commit_and_swap.py"))
    assert capsys.readouterr().out.splitlines() == [
        "Kept: 0.1 ETH bought 199.00 pUSD.",
        "Borrow allowed, at a score of 100.",
        "The agent's wallet will not sign a drift, so its owner's key sends it.",
        "Drifted: violated, and no funds moved.",
        "Forgotten: expired.",
        "Borrow refused (GateClosed), at a score of -1400.",
    ]
