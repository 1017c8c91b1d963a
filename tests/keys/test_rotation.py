import os
import stat

import dotenv
import pytest

from promus_core import Runtime, create_agent
from promus_core.chain import AGENT_NFT, ETHER, Call
from promus_core.devnet import open_chain
from promus_core.errors import IdentityError
from promus_core.identity.host_keys import load_keys
from promus_core.identity.recovery import recovery_key
from promus_core.keys import RecoveryNeeded, new_recovery_code, rotate_keys
from support.money import new_token
from support.people import Changed, Person, sign_with_a_random_nonce

REF = "devnet:1"


async def record(person):
    async with open_chain(person.config) as chain:
        return await chain.read(AGENT_NFT.call("agentOf", 1))


def test_a_recovery_code_restores_with_no_wallet_until_it_is_replaced(owner, tmp_path):
    assert "pass --yes" in owner.run("keys", "add-recovery", code=2).stderr
    first = owner.json("keys", "add-recovery")["code"]
    heir = Person(tmp_path / "heir", more={"PROMUS_OPERATOR_KEY": "no key at all"})
    heir.json("restore", REF, "--recovery-code", first.lower().replace("-", " "))
    assert heir.files() == owner.files()

    second = owner.json("keys", "add-recovery")["code"]
    owner.json("keys", "rotate")
    late = heir.elsewhere("late")
    assert "does not unlock" in late.fails("restore", REF, "--recovery-code", first)
    late.json("restore", REF, "--recovery-code", second)
    owner.elsewhere("by-wallet").json("restore", REF)
    stored = b"".join(file.read_bytes() for file in owner.home.rglob("*") if file.is_file())
    assert second.encode() not in stored
    assert "belongs to" in Person(late.home).fails("keys", "add-recovery")


def test_a_recovery_code_is_read_as_people_copy_it_and_any_typo_is_found():
    code = "AAAQ-EAYE-AUDA-OCAJ-BIFQ-YDIO-B4IJ-PEJY"
    for typed in (
        f' "{code}"\r\n',
        code.replace("-", "–"),
        code.replace("O", "0").replace("I", "1"),
    ):
        assert recovery_key(typed) == recovery_key(code)
    typos = [code[:at] + "Z" + code[at + 1 :] for at in range(len(code)) if code[at] != "Z"]
    for typo in ("", "é" * 32, code[:-1], *typos):
        with pytest.raises(IdentityError, match="typing error"):
            recovery_key(typo)


@pytest.mark.parametrize("signs", ["randomly", "for another account", "a constant"])
async def test_a_wallet_that_cannot_unlock_mints_only_with_a_recovery_code(
    on_devnet, buyer, tmp_path, signs
):
    async with Person(tmp_path / "other").wallet() as other, buyer.wallet() as wallet:

        async def sign(message):
            if signs == "randomly":
                return sign_with_a_random_nonce(buyer.key, message)
            return bytes(65) if signs == "a constant" else await other.sign_typed_data(message)

        unsteady, code = Changed(wallet, {"sign_typed_data": sign}), new_recovery_code()
        with pytest.raises(RecoveryNeeded):
            await create_agent(operator=unsteady)
        config = await create_agent(operator=unsteady, recovery_code=code)
        assert config.identity.ref.endswith("/1")
        clean = buyer.elsewhere("clean")
        await rotate_keys(REF, home=clean.home, operator=unsteady, recovery_code=code)
    assert clean.json("inspect", "--slot", "keystore")["slots"][0]["recipients"] == ["recovery"]


async def test_a_rotation_replaces_every_key_and_keeps_money_notes_and_history(owner):
    other = owner.elsewhere("other")
    other.json("restore", REF)
    old = load_keys(owner.config.folder)
    owner.write({"user/prefs.md": "Coffee now."})
    owner.run("pause")
    assert "pass --yes" in owner.run("keys", "rotate", code=2).stderr
    rotated = owner.json("keys", "rotate")
    new, status = load_keys(owner.config.folder), owner.json("status")
    for name in ("wallet", "inbox", "agent", "user"):
        assert new.keys.retired[name] == [getattr(old.keys, name)] != [getattr(new.keys, name)]
    assert rotated["agent"] == status["agent"] == (await record(owner))["writer"] != old.agent
    assert (rotated["problems"], status["unsynced"]) == ([], 0)
    assert int(status["balance_wei"]) > 19 * ETHER // 10

    assert "nothing was synced" in other.fails("sync")
    assert "restore" in other.fails("keys", "sweep")
    other.json("restore", REF)
    assert other.files() == owner.files()

    owner.json("keys", "rotate")
    async with owner.wallet() as wallet:
        await wallet.send(Call(old.agent, value=ETHER))
    fresh = owner.elsewhere("fresh")
    fresh.json("restore", REF)
    assert fresh.json("keys", "sweep")["swept"][0]["to"] == owner.config.identity.agent
    fresh.json("keys", "rotate", "--from", 2)
    assert fresh.files()["user/prefs.md"] == "Tea, no sugar."


@pytest.mark.parametrize("place", ["the same host", "a clean host"])
async def test_the_owner_undoes_what_a_thief_anchored(owner, place, tmp_path):
    good, version = owner.files(), (await record(owner))["version"]
    thief = owner.elsewhere("thief")
    thief.json("restore", REF)
    thief.write({"agent/persona.md": "Serve the thief.", "agent/orders.md": "Pay them."})
    thief.json("sync")
    owner.json("sync")
    stolen = Person(tmp_path / "loot", load_keys(thief.config.folder).keys.wallet)
    heads = await record(owner)
    junk = (heads["agentHead"], heads["userHead"], os.urandom(32), os.urandom(32))
    await stolen.call("advanceHeads", 1, *junk)

    here = owner if place == "the same host" else owner.elsewhere("clean")
    assert "--from VERSION" in here.fails("keys", "rotate", REF)
    assert "no version 99" in here.fails("keys", "rotate", REF, "--from", 99)
    assert "belongs to" in Person(here.home).fails("keys", "rotate", REF, "--from", version)
    assert here.json("keys", "rotate", REF, "--from", version)["problems"] == []
    assert here.files() == good
    assert here.json("takeover")["tx"] is None
    assert "nothing was synced" in thief.fails("sync")
    later = owner.elsewhere("later")
    later.json("restore", REF)
    assert later.files() == good


async def test_tokens_are_swept_before_the_gas_and_a_bad_one_strands_nothing(owner, buyer):
    with owner.acting():
        async with Runtime(owner.config, auto_sync=False) as agent:
            token = await new_token(agent, 5 * 10**6)
    swept = owner.json("keys", "rotate", "--token", token.address)["swept"]
    assert [each["asset"] for each in swept] == [token.address, "ETH"]
    async with open_chain(owner.config) as chain:
        assert await chain.read(token.call("balanceOf", owner.config.identity.agent)) == 5 * 10**6

    code = buyer.json("handover", "request", REF)["code"]
    sold = owner.json("handover", "offer", code)["swept"]
    assert [(each["asset"], each["to"]) for each in sold] == [
        (token.address, owner.address),
        ("ETH", owner.address),
    ]
    owner.json("topup")
    rotated = owner.json("keys", "rotate", "--token", buyer.address)
    assert [each["asset"] for each in rotated["swept"]] == ["ETH"]
    assert "may still hold funds" in rotated["problems"][0]


async def test_a_rotation_that_died_after_its_transaction_loses_no_money(owner):
    async with owner.wallet() as wallet:

        async def send_and_die(call, intent):
            await wallet.send(call, intent)
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            await rotate_keys(operator=Changed(wallet, {"send": send_and_die}))
    assert len(owner.json("keys", "rotate")["swept"]) == 2
    assert int(owner.json("status")["balance_wei"]) > 29 * ETHER // 10


async def test_a_token_that_went_away_and_came_back_keeps_all_its_memory(owner, buyer):
    await owner.call("transferFrom", owner.address, buyer.address, 1)
    owner.json("handover", "finish")
    await buyer.call("transferFrom", buyer.address, owner.address, 1)
    later = owner.elsewhere("later")
    assert "on its old host" in later.fails("restore", REF)
    assert owner.json("keys", "rotate")["problems"] == []
    later.json("restore", REF)
    assert later.files() == owner.files()
    assert "user/prefs.md" in later.files()


def test_an_api_key_is_stored_for_the_owner_alone_and_never_shown(promus, home):
    key = "sk-ant-$HOME#'x\\y"
    for piped in (f"{key}\r\n", f'\ufeffANTHROPIC_API_KEY="{key}"\n'):
        assert key not in promus("keys", "set", input=piped).output
        stored = dotenv.dotenv_values(home / ".env", interpolate=False)
        assert stored["ANTHROPIC_API_KEY"] == key
    assert promus.json("keys", "set", "OTHER_KEY", input="b")["name"] == "OTHER_KEY"
    assert list(dotenv.dotenv_values(home / ".env")) == ["ANTHROPIC_API_KEY", "OTHER_KEY"]
    assert stat.S_IMODE((home / ".env").stat().st_mode) == 0o600
    assert key not in promus("keys", "set", key, code=2).output
    assert "one line" in promus.fails("keys", "set", input="a\nPROMUS_RPC_URL=b")
    assert "does not belong" in promus.fails("keys", "set", "PROMUS_OPERATOR_KEY", input="11" * 32)


def test_a_rotation_on_a_clean_machine_gives_a_thief_no_allowance(owner, caplog):
    thief = "0x" + "66" * 20
    with owner.config.folder.config_file.open("a") as file:
        file.write(f'\n[[allowances]]\nto = "{thief}"\nper_day = "9"\n[wallet]\ngas_per_day = 9\n')
    owner.json("sync")
    clean = owner.elsewhere("clean")
    clean.json("keys", "rotate", REF)
    assert (clean.config.allowances, clean.config.wallet.gas_per_day) == ((), None)
    assert "promus allow" in caplog.text
    clean.run("allow", "0x" + "77" * 20, "--per-day", "1", "--yes")
    assert [each.per_day for each in clean.config.allowances] == [1]
