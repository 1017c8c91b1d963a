import json
import re
import shlex
from pathlib import Path

from promus_cli.commands.pulse import pulse
from promus_core import Config, WalletError
from promus_core.chain import DEVNET, suite_of
from promus_plugin_onchain.pulse.commitments import Commitments
from pulse.actors import uniswap_folder


def test_commit_reveal_and_disclose_from_a_shell(promus, agent_home, tmp_path):
    reason = "Because \x1b[2J it is\r\nwise."
    made = promus.json("pulse", "commit", "--action", "C0FFEE", "--reason", "-", input=reason)
    assert (made["id"], made["state"], made["window"]) == (1, "pending", "early")
    assert made["self_attested"]
    assert "opens at" in promus.fails("pulse", "reveal", 1)
    assert "no swap" in promus.fails("pulse", "retry", 1)
    promus("pulse", "commit", "--action", "0x123", "--reason", "Why.", code=2)
    promus("devnet", "advance", 31)
    assert promus.json("pulse", "reveal", 1, "--yes")["state"] == "revealed"
    inside = promus.json("pulse", "introspect", 1)
    assert (inside["action"], list(inside["transactions"])) == ("0xc0ffee", ["commit", "reveal"])
    assert promus.json("pulse", "sweep") == {"expired": [], "transactions": [], "left": 0}
    file = tmp_path / "disclosure.json"
    file.write_text(promus("pulse", "disclose", 1, "--json").stdout, encoding="utf-8-sig")

    stranger = {"PROMUS_HOME": str(tmp_path / "stranger")}
    assert promus.json("pulse", "verify", file, env=stranger)["reasoning"] == reason
    assert "  | Because \\x1b[2J it is\n" in promus("pulse", "verify", file, env=stranger).stdout
    assert "no disclosure" in promus.fails("pulse", "verify", "-", input="{}", env=stranger)
    score = promus.json("pulse", "score", "devnet:1", env=stranger)
    assert [score[key] for key in ("kept", "violated", "expired", "score")] == [1, 0, 0, 100]
    assert score["self_attested"]["kept"] == 1
    for command in (["status", 1], ["introspect", "--of", "devnet:1"], ["score", "devnet:1"]):
        assert "self-attested" in promus("pulse", *command, env=stranger).stdout.lower()
    assert "Name one" in promus.fails("pulse", "score", env=stranger)


def test_a_failed_trade_prints_the_command_that_finishes_it(promus, pool, monkeypatch):
    snippet = promus("pulse", "add-uniswap", uniswap_folder()).stdout
    with Config.load().folder.config_file.open("a") as file:
        file.write("\n" + snippet[snippet.index("[[") :])
    trade = ["pulse", "trade", "--sell", "ETH", "--buy", pool.token.address, "--amount", "0.1"]
    assert "pass --yes" in promus(*trade, "--reason", "Why.", code=2).stderr

    async def outage(*_arguments):
        raise WalletError("The endpoint is down.")

    with monkeypatch.context() as patch:
        patch.setattr(Commitments, "wait_for_window", outage)
        failed = promus.json(*trade, "--reason", "Why.", "--yes", code=1)
    assert failed["retry"] == "promus pulse retry 1 --json --yes"
    promus("devnet", "advance", 31)
    done = json.loads(promus(*shlex.split(failed["retry"])[1:]).stdout)
    assert (done["executed"], done["amount_in"]) == (True, str(10**17))
    assert promus.json("pulse", "introspect", 1)["swap"]["buy"] == pool.token.address


def test_deploy_covers_pulse_and_keeps_a_record(promus, agent_home, tmp_path):
    first, again = (promus.json("deploy", "--yes") for _ in range(2))
    assert [row["name"] for row in first["contracts"] if row["tx"]] == ["PulseGate", "PulseHook"]
    record = json.loads(Path(again["record"]).read_text())
    assert record == {
        row["address"]: {"name": row["name"], "tx": row["tx"]} for row in first["contracts"]
    }
    assert record[suite_of(DEVNET).pulse.address]["name"] == "Pulse"

    assert "npm install" in promus.fails("pulse", "add-uniswap", tmp_path)
    build = tmp_path / "out/PoolManager.sol/PoolManager.json"
    build.parent.mkdir(parents=True)
    code = {"object": "0x00"}
    build.write_text(json.dumps({"abi": [], "bytecode": code, "deployedBytecode": code}))
    assert "not the PoolManager" in promus.fails("pulse", "add-uniswap", tmp_path)


def test_the_skills_install_and_teach_commands_that_exist(promus, tmp_path):
    files = [Path(each) for each in promus.json("pulse", "skills", tmp_path / "skills")["skills"]]
    lines = re.findall(r"^ *promus pulse (.*)$", "".join(map(Path.read_text, files)), re.MULTILINE)
    assert len(lines) >= 10
    for line in lines:
        name, *arguments = shlex.split(line.replace("ID", "1").replace("FILE", __file__))
        with pulse.commands[name].make_context(name, arguments) as parsed:
            assert parsed.params["as_json"]
    files[0].write_text("Mine.")
    assert "--replace" in promus.fails("pulse", "skills", tmp_path / "skills")
    assert files[0].read_text() == "Mine."
