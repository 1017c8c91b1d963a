import json
import subprocess
import sys

from chain.samples import new_address
from promus_core import Config
from promus_core.chain import AGENT_NFT
from promus_core.testing import ScriptedBrain, call
from support.agents import Approver
from support.money import allowance, balance, new_token

ONCHAIN = {"plugins": ("onchain",)}


async def results_of(agent, brain, *calls):
    brain.add(list(calls), "Done.")
    await agent.ask("Go.")
    return brain.requests[-1].results


async def test_reading(make_payer_anywhere):
    payee, brain = new_address(), ScriptedBrain()
    agent = await make_payer_anywhere(allowance(payee, "0.5"), settings=ONCHAIN, brain=brain)
    token, me = await new_token(agent, 2**200), agent.wallet.address
    sent = await agent.wallet.pay(payee, "0.125")
    ref = agent.config.identity.ref
    reads = [
        {},
        {"of": payee.lower()},
        {"of": ref, "token": token.address},
        {"of": sent.receipt.hash},
        {"of": str(sent.receipt.block)},
        {"of": token.address, "function": "balanceOf(address)(uint256)", "args": [me]},
        {"of": token.address, "function": "decimals()"},
    ]
    results = await results_of(agent, brain, *(call("chain.read", **each) for each in reads))
    own, other, held, transaction, block, typed, raw = map(json.loads, results)
    assert (own["address"], own["allowances"]) == (me, [f"{payee}: 0.375 ETH left today"])
    assert (other["balance"], other["is_contract"]) == ("0.125 ETH", False)
    assert held["balance"].startswith(f"{2**200 // 10**6}.{2**200 % 10**6:06} USDX")
    assert (transaction["status"], transaction["value"]) == ("confirmed", "0.125 ETH")
    assert block["transactions"] == [sent.receipt.hash]
    assert (typed, raw) == ({"result": str(2**200)}, {"result": f"0x{6:064x}"})

    failures = {
        "knows no transaction": {"of": "0x" + "00" * 32},
        "has no block": {"of": "99999999"},
        "no contract at": {"of": payee, "function": "name()(string)"},
        "not a function's signature": {"of": token.address, "function": "name"},
        "does not answer as": {"of": token.address, "function": "decimals()(string)"},
        "ERC721NonexistentToken": {
            "of": AGENT_NFT.address,
            "function": "ownerOf(uint256)(address)",
            "args": [10**9],
        },
    }
    calls = (call("chain.read", **each) for each in failures.values())
    for expected, result in zip(failures, await results_of(agent, brain, *calls), strict=True):
        assert expected in result


async def test_a_write_is_simulated_before_the_operator_is_asked(make_payer_anywhere):
    payee, brain, operator = new_address(), ScriptedBrain(), Approver(True)
    agent = await make_payer_anywhere(settings=ONCHAIN, brain=brain, approve=operator)
    token = await new_token(agent, 5)

    def write(function, *args):
        return call("chain.write", to=token.address, function=function, args=args)

    reverted, nowhere, minted = await results_of(
        agent,
        brain,
        write("transfer(address,uint256)", payee, "6"),
        call("chain.write", to=payee, function="deposit()", value="0.1"),
        write("mint(address this_is_harmless, uint256)", payee, 7),
    )
    assert "reverted: balance too low" in reverted
    assert (
        nowhere == f"There is no contract at {payee} on {agent.config.network}. Check the address."
    )
    assert "confirmed in 0x" in minted
    [request] = operator.requests
    assert request.summary.split("\n")[:2] == [
        f"Call mint(address,uint256) (0x40c10f19) on {token.address}",
        f'Arguments: ["{payee}", "7"]',
    ]
    assert (request.tool, await balance(agent, payee, token)) == ("chain.write", 7)


async def test_the_declarations_are_short_and_need_a_wallet(make_payer, make_agent):
    brain = ScriptedBrain(then="Hello.")
    await (await make_payer(settings=ONCHAIN, brain=brain)).ask("Hi.")
    await (await make_agent(Config(**ONCHAIN), brain=brain)).ask("Hi.")
    ours, none = (
        [tool for tool in seen.tools if tool["name"].startswith("chain-")]
        for seen in brain.requests
    )
    assert (len(ours), none) == (3, [])
    assert len(json.dumps(ours, separators=(",", ":"))) <= 1340


def test_the_plugin_and_the_ledger_load_no_chain_library():
    script = """import sys, promus_plugin_onchain, promus_core.ledger
print([name for name in sys.modules if name.startswith(("web3", "eth_", "ecies"))])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
