import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from eth_account import Account
from eth_account.messages import encode_typed_data

from chain.samples import new_address, tiny_contract
from promus_core import ConfigError, Decision, Grant, Guest, WalletError, hookimpl
from promus_core.chain import (
    AGENT_NFT,
    ETHER,
    INBOX,
    MARKET,
    ZERO_ADDRESS,
    Call,
    Chain,
    Ref,
    Reverted,
    build_call,
)
from promus_core.clock import DAY
from promus_core.config import WalletConfig
from promus_core.ledger import Ledger
from promus_core.notices import Notices
from promus_core.origin import Origin, current_origin
from promus_core.testing import ScriptedBrain, call
from promus_core.wallet import InsufficientFunds, Refused, allow, disallow
from support.agents import Approver
from support.money import (
    MILLI,
    allowance,
    as_operator,
    balance,
    deployed,
    funded_config,
    gas_burner,
    new_token,
)
from wallet.mortal import Life

PERMIT = {
    "types": {
        "EIP712Domain": [{"name": "name", "type": "string"}],
        "Permit": [{"name": "value", "type": "uint256"}],
    },
    "primaryType": "Permit",
    "domain": {"name": "USDX"},
    "message": {"value": 7, "note": "this only logs you in"},
}


@pytest.fixture
def payee():
    return new_address()


@contextmanager
def acting_as(**origin):
    token = current_origin.set(Origin(**origin))
    try:
        yield
    finally:
        current_origin.reset(token)


def ref_of(agent):
    return Ref.parse(agent.config.identity.ref)


async def job(buyer, provider, amount, asset=ZERO_ADDRESS, **changes):
    terms = {
        "buyerId": ref_of(buyer).token,
        "providerId": ref_of(provider).token,
        "providerEpoch": await buyer.require(Chain).read(
            AGENT_NFT.call("epochOf", ref_of(provider).token)
        ),
        "steward": (0, 0),
        "asset": asset,
        "amount": amount,
        "deliverBy": (await buyer.require(Chain).block()).timestamp + DAY,
        "reviewWindow": DAY,
        "disputeWindow": DAY,
        "fallbackShare": 5000,
    }
    value = amount if asset == ZERO_ADDRESS else 0
    return MARKET.call("createJob", terms | changes, b"brief", value=value)


async def test_each_period_holds_and_renews_by_the_calendar(make_payer, payee, clock):
    while (today := datetime.fromtimestamp(clock.now(), UTC)).weekday() or today.day > 20:
        clock.advance(DAY)
    agent = await make_payer(allowance(payee, "0.002", per_week="0.003", per_month="0.004"))

    async def pay_until_refused():
        with pytest.raises(Refused) as got:  # noqa: PT012
            while True:
                await agent.wallet.pay(payee, "0.001")
        return await balance(agent, payee) // MILLI, str(got.value).split("0 ETH left ")[1]

    for days, paid, period in [(0, 2, "today"), (6, 3, "this week"), (1, 4, "this month")]:
        clock.advance(days * DAY)
        total, reason = await pay_until_refused()
        assert (total, reason.partition(";")[0]) == (paid, period)


async def test_the_most_specific_allowance_alone_decides(make_payer, payee):
    agent = await make_payer(allowance("*", "0.5"), allowance(payee.lower(), "0"))
    with pytest.raises(Refused, match="0 ETH left today"):
        await agent.wallet.pay(payee, "0.1")
    await agent.wallet.pay(new_address(), "0.3")
    with pytest.raises(Refused, match=r"0\.2 ETH left today"):
        await agent.wallet.pay(new_address(), "0.3")


async def test_an_allowance_for_an_agent_ends_when_it_is_sold(make_payer):
    other = await make_payer()
    ref, operator = ref_of(other), other.config.identity.operator
    agent = await make_payer(allowance(f"devnet:{ref.token}", "0.5"))
    await agent.wallet.pay(str(ref), "0.1")
    assert await other.wallet.balance() == ETHER + 100 * MILLI

    await as_operator(agent, AGENT_NFT.call("transferFrom", operator, operator, ref.token))
    with pytest.raises(WalletError, match="is changing hands"):
        await agent.wallet.pay(str(ref), "0.1")
    setup = (b"k" * 32, bytes(32), bytes(32), new_address(), b"\2" * 33, bytes(32))
    await as_operator(agent, AGENT_NFT.call("rekey", ref.token, setup))
    with pytest.raises(Refused, match="another owner"):
        await agent.wallet.pay(str(ref), "0.1")
    await allow(agent.config, allowance(ref, "0.5"))
    await agent.wallet.pay(str(ref), "0.4")
    assert await balance(agent, setup[3]) == 400 * MILLI


async def test_a_running_agent_follows_edits_and_keeps_the_count(make_payer, payee):
    agent = await make_payer()
    await allow(agent.config, allowance(payee, "0.2"))
    await agent.wallet.pay(payee, "0.1")
    disallow(agent.config, payee.lower())
    with pytest.raises(Refused, match="no allowance covers it"):
        await agent.wallet.pay(payee, "0.1")
    await allow(agent.config, allowance(payee, "0.15"))
    with pytest.raises(Refused, match=r"0\.05 ETH left"):
        await agent.wallet.pay(payee, "0.1")


@pytest.mark.parametrize("has_paid", [False, True])
async def test_a_running_agent_follows_edits_by_hand(on_devnet, make_agent, payee, has_paid):
    config = await allow(await funded_config(on_devnet, "payer"), allowance(payee, "0.2"))
    agent, file = await make_agent(config, auto_sync=False), config.folder.config_file
    text = file.read_text()
    if has_paid:
        await agent.wallet.pay(payee, "0.1")
    file.write_text(text.partition("[[allowances]]")[0])
    with pytest.raises(Refused, match="no allowance covers it"):
        await agent.wallet.pay(payee, "0.1")
    file.write_text(text + "[half")
    with pytest.raises(ConfigError, match="not valid TOML"):
        await agent.wallet.pay(payee, "0.1")
    file.write_text(text)
    await agent.wallet.pay(payee, "0.1")


async def test_allowances_given_in_code_outlast_an_edit_of_something_else(make_payer, payee):
    agent = await make_payer(allowance(payee, "0.1"))
    file = agent.config.folder.config_file
    file.write_text(file.read_text() + "# a comment\n")
    await agent.wallet.pay(payee, "0.1")


async def test_every_limit_holds_when_a_payee_is_listed_twice(make_payer, payee):
    agent = await make_payer(allowance(payee, "0.1"), allowance(payee.lower(), "0.3", per_week="1"))
    with pytest.raises(Refused, match=r"0\.1 ETH left today"):
        await agent.wallet.pay(payee, "0.2")
    [room] = (await agent.wallet.limits()).allowances
    assert room.allowance == allowance(payee, "0.1", per_week="1")


async def test_after_idling_one_call_shows_whether_the_host_is_active(make_payer, payee, clock):
    agent = await make_payer(allowance(payee, "1"))
    operator = agent.config.identity.operator
    async with Life(agent.config, agent.require(Chain), clock, timeout=20) as life:
        await life.wallet.pay(payee, "0.001")
        for idle, asks in [(61, ["eth_call"]), (0, [])]:
            clock.advance(idle)
            life.wire.asked.clear()
            await life.wallet.pay(payee, "0.001")
            asked = [each for each in life.wire.asked if each != "eth_feeHistory"]
            assert asked[2 : asked.index("eth_sendRawTransaction")] == asks

        sale = AGENT_NFT.call("transferFrom", operator, new_address(), ref_of(agent).token)
        await as_operator(agent, sale)
        clock.advance(61)
        with pytest.raises(Refused, match="only the active host"):
            await life.wallet.pay(payee, "0.001")


async def test_the_operator_sees_the_decoded_action_and_is_asked_each_time(make_payer, payee):
    operator = Approver(Decision.ALWAYS, False)
    agent = await make_payer(approve=operator)
    token = await new_token(agent)
    sent = await agent.wallet.send(Call(token.address, token.call("transfer", payee, 10**8).data))
    with pytest.raises(Refused, match="the operator said no"):
        await agent.wallet.pay(payee, "100", token.address)

    first, second = operator.requests
    action, network, fee = first.summary.split("\n")
    assert action == f"Pay 100 USDX (token {token.address}) to {payee}"
    assert (network, fee[:10]) == ("Network: devnet", "Fee: about")
    assert sent.receipt.fee <= int(first.arguments["max_fee_wei"])
    assert (first.covers, second.summary.split("\n")[0]) == (None, action)
    assert await balance(agent, payee, token) == 100_000_000


async def test_a_harmless_name_cannot_hide_a_transfer(make_payer):
    operator = Approver(False)
    agent = await make_payer(approve=operator)
    target = await deployed(agent, tiny_contract("00"))
    disguised = build_call(target.address, "many_msg_babbage(bytes1)", ["0x01"])
    with pytest.raises(Refused):
        await agent.wallet.send(disguised)
    [request] = operator.requests
    assert request.summary.startswith("Call transfer(address,uint256)")
    assert "gives away tokens" in request.danger


async def test_a_token_cannot_pose_as_eth_or_fail_unnoticed(make_payer, payee):
    agent = await make_payer(approve=Approver(True))
    token = await new_token(agent, 10**6, "ETH", fails_silently=True)
    sent = await agent.wallet.pay(payee, "1", token.address)
    assert sent.action.summary.startswith("Pay 1 tokens (token ")
    with pytest.raises(WalletError, match="the token logged nothing"):
        await agent.wallet.pay(payee, "1", token.address)
    assert [line.status for line in agent.require(Ledger).lines()] == [
        "confirmed",
        "unacknowledged",
    ]


async def test_bad_input_signs_nothing_and_asks_nobody(make_payer, payee):
    operator = Approver(True)
    agent = await make_payer(approve=operator)
    token = (await new_token(agent)).address
    for arguments in [
        *((payee, amount, token) for amount in ("-1", "NaN", "1,5", "0.0000001", "0")),
        *((to, "1", token) for to in (ZERO_ADDRESS, token, MARKET.address, agent.wallet.address)),
        *((to, "1") for to in ("0xaB" + "ab" * 19, "", "devnet:99", "sepolia:1")),
        *((payee, "1", asset) for asset in ("USDX", payee, INBOX.address)),
    ]:
        with pytest.raises((ConfigError, WalletError)):
            await agent.wallet.pay(*arguments)
    for amount in ("1", "2"):
        with pytest.raises(InsufficientFunds):
            await agent.wallet.pay(payee, amount)
    assert (operator.requests, await agent.require(Chain).nonce(agent.wallet.address)) == ([], 0)


async def test_a_signature_needs_approval_of_what_is_really_signed(make_payer):
    operator = Approver(False, True)
    agent = await make_payer(allowance("*", "1"), approve=operator)
    with pytest.raises(Refused):
        await agent.wallet.sign_typed_data(PERMIT)
    signature = await agent.wallet.sign_typed_data(PERMIT)
    signer = Account.recover_message(encode_typed_data(full_message=PERMIT), signature=signature)
    assert signer == agent.wallet.address
    assert operator.requests[0].summary.endswith('Message: {"value": "7"}')
    assert [line.kind for line in agent.require(Ledger).lines()] == ["signature"]
    with pytest.raises(ConfigError, match="not an EIP-712"):
        await agent.wallet.sign_typed_data({"message": {}})


@pytest.mark.parametrize(("tools", "paid"), [(None, 0), (("refund",), MILLI)])
async def test_a_guest_spends_an_allowance_only_by_a_grant(make_payer, payee, tools, paid):
    async def refund() -> None:
        """Refund the customer."""
        await agent.wallet.pay(payee, "0.001")

    agent = await make_payer(
        allowance(payee, "1"),
        settings={"guests": Grant(tools=tools)},
        tools=[refund],
        brain=ScriptedBrain(call("refund"), "Done."),
    )
    await agent.ask("Refund me.", principal=Guest("alice"))
    assert await balance(agent, payee) == paid


async def test_a_pause_stops_even_what_the_operator_was_being_asked(make_payer, payee):
    async def pause_then_approve(_request):
        agent.pause()
        return True

    agent = await make_payer(allowance(payee, "0.1"), approve=pause_then_approve)
    for amount in ("0.2", "0.1"):
        with pytest.raises(Refused, match="paused"):
            await agent.wallet.pay(payee, amount)
    agent.resume()
    with pytest.raises(Refused, match="paused"):
        await agent.wallet.sign_typed_data(PERMIT)
    assert (await agent.sync()).tx
    agent.resume()
    await agent.wallet.pay(payee, "0.1")


async def test_deadlines_and_syncs_outlast_the_models_gas_and_a_pause(make_payer, payee):
    provider, wallet = await make_payer(), WalletConfig(gas_per_day="0.0003")
    agent = await make_payer(
        allowance(payee, "1"), settings={"wallet": wallet}, approve=Approver(True, False)
    )
    await agent.wallet.escrow(await job(agent, provider, MILLI))
    burner = await deployed(agent, gas_burner())
    await allow(agent.config, allowance(burner.address, "1"))
    with pytest.raises(Refused, match="gas cap"):  # noqa: PT012
        while True:
            await agent.wallet.pay(burner.address, "0.000000001")
    limits = await agent.wallet.limits()
    assert limits.gas_per_day // 3 < limits.gas_spent <= limits.gas_per_day // 2

    cancel = MARKET.call("cancel", 1)
    agent.pause()
    with acting_as(plugin="comms", tool="market.cancel"), pytest.raises(Refused, match="paused"):
        await agent.wallet.housekeep(cancel)
    assert (await agent.sync()).tx
    with acting_as(plugin="comms"):
        assert (await agent.wallet.housekeep(cancel, "job 1: cancel")).succeeded


async def test_the_last_of_the_balance_is_kept_for_syncs_and_announced(make_payer, payee):
    agent = await make_payer(allowance(payee, "1"))
    await agent.wallet.pay(payee, "0.5")
    assert agent.require(Notices).open() == []
    with pytest.raises(Refused, match="kept for syncs"):
        await agent.wallet.pay(payee, "0.49997")
    await agent.wallet.pay(payee, "0.4999")
    [notice] = agent.require(Notices).open()
    assert "promus topup" in notice.message
    assert (await agent.sync()).tx
    await as_operator(agent, Call(agent.wallet.address, value=ETHER))
    await agent.wallet.check_balance()
    assert agent.require(Notices).open() == []


async def test_a_token_escrow_is_one_payment_with_an_exact_approval(make_payer_anywhere):
    provider, operator = await make_payer_anywhere(), Approver(False, True)
    agent = await make_payer_anywhere(approve=operator)
    token = await new_token(agent)
    await allow(agent.config, allowance(ref_of(provider), "25", token.address))
    approved = token.call("allowance", agent.wallet.address, MARKET.address)
    funding = await job(agent, provider, 10 * 10**6, token.address)

    with pytest.raises(Reverted, match="InvalidWindow"):  # which leaves an approval behind
        await agent.wallet.escrow(await job(agent, provider, 1, token.address, reviewWindow=0))
    keys = ("job a", "job b", "job a")
    sent = await asyncio.gather(*(agent.wallet.escrow(funding, intent=key) for key in keys))
    assert sorted(each.repeated for each in sent) == [False, False, True]
    with pytest.raises(Refused, match="5 USDX"):
        await agent.wallet.escrow(funding)
    assert await agent.require(Chain).read(approved) == 0

    await agent.wallet.escrow(funding)
    assert len(operator.requests) == 2
    assert operator.requests[1].summary.startswith("Put 10 USDX")
    assert await balance(agent, MARKET.address, token) == 30 * 10**6
    assert await agent.require(Chain).read(approved) == 0


async def test_a_plugin_finds_no_door_around_the_policy(make_payer, payee):
    other = await make_payer()
    agent = await make_payer(allowance("*", "1"))
    wallet, token = agent.wallet, ref_of(agent).token
    funding = await job(agent, other, MILLI)
    attempts = [
        wallet.housekeep(funding),
        wallet.housekeep(Call(funding.to, funding.data)),
        wallet.housekeep(MARKET.call("withdrawTo", (token, 1), ZERO_ADDRESS, payee, 1)),
        wallet.housekeep(AGENT_NFT.call("setActiveHost", token, bytes(32))),
        wallet.housekeep(Call(payee, MARKET.call("expire", 1).data)),
        wallet.escrow(Call(payee, funding.data, MILLI)),
        wallet.escrow(Call(funding.to, funding.data, 2 * MILLI)),
        wallet.escrow(await job(other, agent, MILLI)),
        wallet.send(funding),
        wallet.take_over(),
        wallet.drain(payee),
    ]
    with acting_as(plugin="stranger"):
        for attempt in attempts:
            with pytest.raises(WalletError):
                await attempt
    assert await wallet.balance() == ETHER


async def test_a_payment_waits_for_a_plugins_hook_which_may_keep_house_or_object(make_payer, payee):
    class Announcer:
        async def before_payment(self, action):
            if action.amount > MILLI:
                raise WalletError("Too much to announce.")
            await agent.wallet.housekeep(INBOX.call("send", 1, 1, 1, action.summary.encode()))

    class Plugin:
        @hookimpl
        def register_services(self, services):
            services.add(Announcer, lambda _ctx: Announcer())

    agent = await make_payer(allowance(payee, "1"), plugins=[Plugin()])
    await agent.wallet.pay(payee, "0.001")
    with pytest.raises(WalletError, match="Too much"):
        await agent.wallet.pay(payee, "0.002")
    with pytest.raises(Refused):
        await agent.wallet.pay(new_address(), "0.001")
    assert [line.kind for line in agent.require(Ledger).lines()] == ["housekeeping", "payment"]


async def test_drain_leaves_less_than_a_fee_even_with_a_costly_payee(make_payer_anywhere):
    agent = await make_payer_anywhere(approve=Approver(True))
    token, vault = await new_token(agent), await deployed(agent, tiny_contract("345f5500"))
    await agent.wallet.pay(new_address(), "1", token.address)
    agent.pause()
    tokens, ether = await agent.wallet.drain(vault.address, agent.wallet.known_tokens())
    assert tokens.action.amount == await balance(agent, vault.address, token) == 999 * 10**6
    assert ether.receipt.gas_used > 40_000
    assert await agent.wallet.balance() < ether.receipt.fee
    assert await agent.wallet.drain(vault.address, [token.address]) == []
