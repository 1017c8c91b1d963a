import csv
import io
import json
import os
import re
from decimal import Decimal

import pytest

from chain.samples import new_address
from promus_core import Config, ConfigError, Guest
from promus_core.chain import ETHER, find_network, suite_of
from promus_core.ledger import Ledger
from promus_core.testing import ScriptedBrain, call
from promus_core.wallet import address_of
from support.chains import rpc, running_anvil
from support.money import MILLI, allowance, new_token


@pytest.fixture
def payee():
    return new_address()


def test_transfer_pause_drain_and_topup(promus, network, payee, monkeypatch):
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "local")
    operator = promus.json("init", "--yes", "--network", network)["operator"]
    transfer = ("transfer", "--to", payee, "--amount", "0.001")
    unconfirmed = promus(*transfer, code=2).stderr
    assert unconfirmed.startswith(f"Pay 0.001 ETH to {payee}\n  Network: {network}\n  Fee: about")
    assert "pass --yes" in unconfirmed
    first, again = (promus.json(*transfer, "--yes", "--key", "rent") for _ in range(2))
    assert (first["amount"], first["tx"], again["repeated"]) == (str(MILLI), again["tx"], True)
    assert "is not an amount" in promus.fails("transfer", "--to", payee, "--amount", "1,5", "-y")

    assert promus.json("pause") == {"paused": True}
    assert "paused" in promus.fails(*transfer, "--yes")
    drained = promus("drain", "--yes", "--json")
    [sent] = json.loads(drained.stdout)["transfers"]
    assert sent["to"] == operator
    left = int(promus.json("status")["balance_wei"])
    assert left < int(sent["fee_wei"])
    assert promus.json("drain", "--yes")["tx"] is None

    promus("resume")
    promus("topup", code=2)
    assert promus.json("topup", "--amount", "2", "--yes")["balance_wei"] == str(2 * ETHER + left)
    assert promus(*transfer, "--yes").stdout.startswith(f"Sent 0.001 ETH to {payee}, for a fee of")
    assert len(promus.json("ledger")["entries"]) == 3


async def test_allow_edits_the_file_and_keeps_its_comments(promus, make_payer, payee):
    agent = await make_payer()
    token, file = (await new_token(agent)).address, agent.config.folder.config_file
    file.write_text(
        f'{file.read_text()}\n[[allowances]]\nto = "*" # pocket money\nper_day = 0.01\n'
    )
    promus("allow", payee, "--per-day", "1", code=2)
    promus("allow", payee, "--yes", code=2)
    for limit in ("7", "5"):
        promus("allow", "--to", payee.lower(), "--token", token, "--per-week", limit, "--yes")
    await agent.wallet.pay(payee, "1.5", token)
    assert promus.json("allow")["allowances"] == [
        {"to": "*", "asset": "ETH", "per_day": "0.01", "left": "0.01", "period": "day"},
        {"to": payee, "asset": token, "per_week": "5", "left": "3.5", "period": "week"},
    ]
    before = file.read_text()
    for problem, arguments in {
        "more decimals": (payee, "--token", token, "--per-day", "0.0000001"),
        "is not an amount": (payee, "--per-day", "-1"),
        "checksum": ("0xaB" + "ab" * 19, "--per-day", "1"),
        "not its symbol": (payee, "--asset", "USDC", "--per-day", "1"),
        "no agent": ("devnet:99", "--per-day", "1"),
        "no such allowance": (payee, "--remove"),
    }.items():
        assert problem in promus.fails("allow", *arguments, "--yes")
    assert file.read_text() == before
    promus("allow", payee, "--token", token, "--remove")
    assert "# pocket money" in file.read_text()
    assert Config.load().allowances == (allowance("*", "0.01"),)


@pytest.mark.parametrize(
    "table", ['to = "bob"\nper_day = "1"', 'to = "*"', 'to = "*"\nper_day = "NaN"']
)
def test_a_wrong_allowance_in_the_file_is_refused(table):
    with pytest.raises(ConfigError, match=r"config\.toml"):
        Config().with_toml(f"[[allowances]]\n{table}")


async def test_the_ledger_says_who_spent_what(promus, make_payer, payee):
    hostile = '=HYPERLINK("http://x";"a,b")'
    pay = call("chain.send", to=payee, amount="0.001")
    brain = ScriptedBrain([pay, pay], "Paid.", "Hello.", usd_per_step="0.25")
    agent = await make_payer(allowance(payee, "1"), brain=brain, plugins=["onchain"])
    await agent.ask("Pay twice.", session=hostile)
    await agent.ask("Hi.", session="chat", principal=Guest("alice"))
    fees = ETHER - 2 * MILLI - await agent.wallet.balance()

    totals = {
        each.pop("name"): each for each in promus.json("ledger", "--by", "principal")["totals"]
    }
    assert totals == {
        "operator": {"paid": {"ETH": "0.002"}, "fee_wei": str(fees), "usd": "0.5"},
        "guest:alice": {"paid": {}, "fee_wei": "0", "usd": "0.25"},
    }
    rows = list(
        csv.DictReader(io.StringIO(promus("ledger", "--csv", "--plugin", "onchain").stdout))
    )
    assert [(row["session"], row["amount"], row["allowed_by"]) for row in rows] == [
        (f"'{hostile}", "0.001", "allowance")
    ] * 2
    assert len(promus("ledger", "--session", "chat", "--days", "1").stdout.splitlines()) == 2

    ledger, other = agent.require(Ledger), (await make_payer()).require(Ledger)
    for day in ledger.days() * 2:
        other.import_day(ledger.export_day(day))
    assert sorted(other.lines(), key=repr) == sorted(ledger.lines(), key=repr)
    assert other.model_spending_today().usd == Decimal("0.75")


def test_deploy_shows_the_cost_and_warns_on_a_mainnet(promus, monkeypatch):
    with running_anvil("--chain-id=42161") as url:
        key = os.urandom(32)
        monkeypatch.setenv("PROMUS_RPC_URL", url)
        monkeypatch.setenv("PROMUS_OPERATOR_KEY", key.hex())
        rpc(url, "anvil_setBalance", address_of(key), hex(ETHER))
        question = promus("deploy", "--network", "arbitrum-one", code=2).stderr
        assert re.search(r"\(real money\)\n  Fee: about 0\.\d+ ETH.*\n.*unaudited", question)
        first, again = (
            promus.json("deploy", "--network", "arbitrum-one", "--yes")["contracts"]
            for _ in range(2)
        )
    contracts = suite_of(find_network(Config(), "arbitrum-one")).own
    assert [row["url"] for row in first if row["tx"]][: len(contracts)] == [
        f"https://arbiscan.io/address/{contract.address}" for contract in contracts
    ]
    assert not any(row["tx"] for row in again)


def test_the_devnets_faucet_does_not_round(promus, on_devnet, payee):
    amount = "12345678901.123456789012345678"
    funded = promus.json("devnet", "fund", payee, "--amount", amount)
    assert funded["amount_wei"] == amount.replace(".", "")
    assert "more decimals" in promus.fails("devnet", "fund", payee, "--amount", f"{amount}9")
