"""Choosing a wallet, keystore files, and what `init` says before it spends."""

import json
import os
import re
import subprocess
from decimal import Decimal

import pexpect
import pytest
from eth_account import Account

from promus_core import Config
from promus_core.chain import AGENT_NFT, ETHER
from promus_core.devnet import open_chain
from promus_core.errors import ConfigError
from promus_core.wallet import open_operator
from promus_core.wallet.operators import KeyOperator
from support.chains import rpc, running_anvil
from support.cli import COMMAND
from support.people import Person, sign_with_a_random_nonce
from support.programs import program

PASSWORD = " pässword with spaces "


@pytest.fixture
def key_file(tmp_path, monkeypatch):
    """Its path, and its address."""
    account, path = Account.create(), tmp_path / "key.json"
    path.write_text(json.dumps(Account.encrypt(account.key, PASSWORD, iterations=2)))
    monkeypatch.delenv("PROMUS_OPERATOR_KEY", raising=False)
    monkeypatch.setenv("PROMUS_OPERATOR_KEYSTORE", str(path))
    monkeypatch.setenv("PROMUS_OPERATOR_PASSWORD", PASSWORD)
    return path, account.address


async def operator_address(network="devnet"):
    config = Config(network=network)
    async with open_chain(config) as chain, open_operator(config, chain) as operator:
        return operator.address


def test_every_command_of_the_operator_works_with_a_keystore_file(
    on_devnet, key_file, promus, tmp_path
):
    made = promus.json("init", "--yes")
    assert made["operator"] == key_file[1]
    for command in (["topup"], ["deploy"], ["keys", "add-recovery"], ["keys", "rotate"]):
        promus(*command, "--yes")
    promus("restore", made["ref"], "--yes", env={"PROMUS_HOME": str(tmp_path / "other")})


async def test_files_open_as_other_programs_write_them(key_file, tmp_path):
    path, address = key_file
    document = json.loads(path.read_text())
    document["Crypto"] = document.pop("crypto")  # as ethers writes it
    path.write_text("\ufeff" + json.dumps(document, indent=2).replace("\n", "\r\n"))
    assert await operator_address() == address

    key = os.urandom(32)
    path.write_text(json.dumps(Account.encrypt(key, PASSWORD, kdf="pbkdf2", iterations=10)))
    assert await operator_address() == Account.from_key(key).address
    path.unlink()
    command = [program("cast"), "wallet", "import", path.name, "--keystore-dir", tmp_path]
    subprocess.run(
        [*command, "--private-key", key.hex(), "--unsafe-password", PASSWORD], check=True
    )
    assert await operator_address() == Account.from_key(key).address


async def test_a_wrong_password_or_file_names_its_fix_and_no_secret(key_file, monkeypatch):
    path, _ = key_file
    good, key = json.loads(path.read_text()), "ab" * 32
    monkeypatch.setenv("PROMUS_OPERATOR_PASSWORD", PASSWORD.strip())
    with pytest.raises(ConfigError, match="Correct PROMUS_OPERATOR_PASSWORD"):
        await operator_address()
    for text in (key, "[]", "[" * 60_000, json.dumps(good | {"version": 1})):
        path.write_text(text)
        with pytest.raises(ConfigError, match="not a Web3 Secret Storage file"):
            await operator_address()
    good["crypto"]["kdfparams"]["n"] = 2**40
    path.write_text(json.dumps(good))
    with pytest.raises(ConfigError, match="too long to open"):
        await operator_address()
    monkeypatch.setenv("PROMUS_OPERATOR_KEYSTORE", key)
    with pytest.raises(ConfigError, match="Check the path") as error:
        await operator_address()
    assert key not in str(error.value)


def test_the_password_is_asked_for_unseen_at_a_terminal(on_devnet, key_file, promus, monkeypatch):
    monkeypatch.delenv("PROMUS_OPERATOR_PASSWORD")
    assert "Set PROMUS_OPERATOR_PASSWORD" in promus.fails("init", "--yes")
    terminal = pexpect.spawn(COMMAND[0], [*COMMAND[1:], "init", "--yes"], encoding="utf-8")
    for prompt, typed in (("Password of", "mistake"), ("Try again", PASSWORD)):
        terminal.expect(prompt)
        terminal.sendline(typed)
    shown = terminal.read()
    terminal.close()
    assert key_file[1] in shown
    assert PASSWORD not in shown


async def test_the_wallet_is_never_guessed(key_file, monkeypatch):
    other = Account.create()
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", other.key.hex())
    with pytest.raises(ConfigError, match="Unset one"):
        await operator_address()
    for kind, address in (("key", other.address), (" Keystore", key_file[1])):
        monkeypatch.setenv("PROMUS_OPERATOR_WALLET", kind)
        assert await operator_address() == address
    monkeypatch.setenv("PROMUS_OPERATOR_WALLET", "devnet")
    throwaway = await operator_address()
    with pytest.raises(ConfigError, match="Unset one"):
        await operator_address("anvil")
    monkeypatch.delenv("PROMUS_OPERATOR_KEYSTORE")
    monkeypatch.delenv("PROMUS_OPERATOR_KEY")
    monkeypatch.setenv("PROMUS_OPERATOR_WALLET", "browser")
    assert await operator_address() == throwaway not in (other.address, key_file[1])
    monkeypatch.setenv("PROMUS_OPERATOR_WALLET", "keystore")
    with pytest.raises(ConfigError, match="set PROMUS_OPERATOR_KEYSTORE"):
        await operator_address()
    monkeypatch.setenv("PROMUS_OPERATOR_WALLET", "brwoser")
    with pytest.raises(ConfigError, match="browser"):
        await operator_address()


def test_init_shows_a_recovery_code_first_if_the_wallet_could_never_unlock(
    on_devnet, buyer, monkeypatch
):
    async def sign(_operator, message):
        return sign_with_a_random_nonce(buyer.key, message)

    monkeypatch.setattr(KeyOperator, "sign_typed_data", sign)
    assert "Recovery code: " in buyer.run("init", code=2).stderr
    made = buyer.json("init")
    assert made["ref"].endswith("/1")
    buyer.elsewhere("later").json("restore", made["ref"], "--recovery-code", made["recovery_code"])


def test_init_names_every_cost_and_the_risk_before_it_deploys_or_mints(tmp_path):
    init = ("init", "--network", "arbitrum-one")
    with running_anvil("--chain-id=42161") as url:
        more = {"PROMUS_RPC_URL": url, "PROMUS_STORAGE_BACKEND": "local"}
        person = Person(tmp_path / "person", more=more)
        assert "Send ETH" in person.fails(*init)
        person.funded_on(url)
        assert "promus deploy" in person.fails(*init, "--no-deploy")
        asked = person.run(*init, code=2).stderr
        for words in ("unaudited", "Minting costs about", "0.005 ETH", "lacks PromusAgentNFT"):
            assert words in asked
        assert rpc(url, "eth_getCode", AGENT_NFT.address, "latest") == "0x"

        done = person.run(*init, "--yes")
        assert "Deployed PromusAgentNFT: https://arbiscan.io/tx/0x" in done.stderr
        assert f"https://arbiscan.io/address/{person.config.identity.agent}" in done.stdout
        assert "already exists" in person.fails(*init)

        before = int(rpc(url, "eth_getBalance", person.address, "latest"), 16)
        second = person.run(*init, "--yes", "--name", "second").stderr
        spent = before - int(rpc(url, "eth_getBalance", person.address, "latest"), 16)
    quoted = Decimal(re.search(r"Minting costs about ([\d.]+) ETH", second)[1]) * ETHER
    assert 0.8 < (spent - 5 * ETHER // 1000) / quoted < 1.2
    assert "lacks" not in second
