"""Codes, and what a paired machine may do."""

import asyncio
import re
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from promus_core import OPERATOR, BrainError, ConfigError, Guest, LimitError
from promus_core.gateway import Address, GatewayClient, GatewayError
from promus_core.pairing import CODE_SECONDS, MAX_WAITING, MAX_WRONG_CODES, Pairing
from promus_core.testing import ScriptedBrain, call
from support.gateways import free_port, new_id, reply_of, running_gateway, wait_for


@pytest.fixture
async def pairing(make_agent):
    return (await make_agent()).require(Pairing)


async def test_a_code_admits_once_in_any_process_however_it_is_typed(pairing, make_agent):
    code = pairing.request("telegram", "7", "Ann\x1b[2J\n").code
    assert pairing.principal("telegram", "7") is None
    elsewhere = (await make_agent()).require(Pairing)
    assert elsewhere.approve(f" {code[:4].lower()}-{code[4:]}\n").label == "Ann[2J"
    assert pairing.principal("telegram", "7") == Guest("telegram:7")
    assert pairing.principal("machine", "7") is None
    with pytest.raises(ConfigError, match="used or expired"):
        pairing.approve(code, "operator")
    elsewhere.admit("telegram", "7", "operator")
    assert pairing.principal("telegram", "7") == OPERATOR
    assert elsewhere.revoke("telegram", "7")
    assert pairing.principal("telegram", "7") is None


async def test_codes_expire_and_are_rationed(pairing, clock):
    first = pairing.request("telegram", "0")
    assert pairing.request("telegram", "0") is None
    clock.advance(60)
    assert pairing.request("telegram", "0") == first
    others = [pairing.request("telegram", str(number)) for number in range(1, 50)]
    assert sum(map(bool, others)) == MAX_WAITING - 1
    assert pairing.request("machine", "1")
    clock.advance(CODE_SECONDS)
    with pytest.raises(ConfigError, match="expired"):
        pairing.approve(first.code)
    assert pairing.request("telegram", "49")


async def test_guessing_is_shut_out_for_a_while(pairing, clock):
    for _guess in range(MAX_WRONG_CODES):
        with pytest.raises(ConfigError):
            pairing.approve("AAAAAAAA")
    with pytest.raises(LimitError, match="15 minute"):
        pairing.approve(pairing.request("telegram", "7").code)
    clock.advance(CODE_SECONDS)
    assert pairing.approve(pairing.request("telegram", "7").code).role == "guest"


@pytest.fixture
def brain():
    return ScriptedBrain(
        then=lambda seen: "operator" if "your operator. " in seen.system else "guest"
    )


@pytest.fixture
def url(config, brain):
    address = Address(free_port())
    with running_gateway(config, brain=brain, address=address):
        yield f"http://127.0.0.1:{address.port}"


def pair(promus, url, *flags):
    code = re.search(r"pairing approve (\w+)", promus.fails("ask", "hi", "--gateway", url))[1]
    return promus.json("pairing", "approve", code, *flags)


def test_a_machine_is_paired_as_the_operator_and_revoked(promus, url, brain):
    promus.fails("ask", "hi", "--gateway", url)
    [waiting] = promus.json("pairing", "list")["waiting"]
    promus("pairing", "approve", waiting["code"], "--operator", code=2)
    assert brain.requests == []
    identity = pair(promus, url, "--operator", "--yes")["identity"]
    assert promus("ask", "hi", "--gateway", url).stdout == "operator\n"
    client = GatewayClient.remote(url)
    assert client.health()["healthy"]
    with pytest.raises(GatewayError, match="own machine may name a folder"):
        reply_of(client, "hi", folder="/srv")
    with pytest.raises(GatewayError, match="no such route"):
        client.stop()
    promus("pairing", "revoke", f"machine:{identity}")
    assert "not paired" in promus.fails("ask", "hi", "--gateway", url)


def test_a_revoked_machine_hears_no_more_of_its_turn(promus, url, brain, config):
    identity = pair(promus, url, "--operator", "--yes")["identity"]
    brain.add(call("cron.add", when="@daily", prompt="Look"), "My diagnosis")
    local, heard = GatewayClient.local(config), []
    with ThreadPoolExecutor() as pool:
        turn = GatewayClient.remote(url).turn(new_id(), text="hi", attended=True)
        following = pool.submit(heard.extend, turn)
        [waiting] = wait_for(local.approvals)
        promus("pairing", "revoke", f"machine:{identity}")
        local.settle(waiting["id"], "deny")
        assert "not paired" in str(following.exception())
    assert {"tool_finished", "text"}.isdisjoint(message["type"] for message in heard)


def test_a_guest_can_only_chat_as_itself(promus, url, brain, config):
    pair(promus, url)
    guest, turn_id = GatewayClient.remote(url), new_id()
    assert (
        list(GatewayClient.local(config).turn(turn_id, text="my diagnosis"))[-1]["text"]
        == "operator"
    )
    assert list(guest.turn(turn_id, text="hi"))[-1]["text"] == "guest"
    assert "my diagnosis" not in brain.requests[-1].everything
    for forbidden in (guest.health, guest.approvals, guest.sync, lambda: guest.settle("a", "yes")):
        with pytest.raises(GatewayError, match="can only chat"):
            forbidden()
    assert "cannot choose" in promus.fails("ask", "hi", "--gateway", url, "--approvals", "off")
    brain.add(call("memory.search", query="x"), "none", BrainError("It is in /home/me."))
    kinds = [message["type"] for message in guest.turn(new_id(), text="hi", attended=True)]
    assert kinds == ["started", "text", "finished"]
    assert promus.fails("ask", "hi", "--gateway", url) == "Error: Sorry, I could not answer that."
    promus("pause")
    assert "Sorry" in promus.fails("ask", "hi", "--gateway", url)


def test_a_paired_machine_gets_its_reply_across_a_restart(promus, config, monkeypatch):
    monkeypatch.setattr("promus_core.gateway.host.DRAIN_SECONDS", 0)
    brain = ScriptedBrain(
        lambda _seen: asyncio.Event().wait(), lambda seen: str(len(seen.messages))
    )
    address = Address(free_port())
    url = f"http://127.0.0.1:{address.port}"
    with ThreadPoolExecutor() as pool:
        with running_gateway(config, brain=brain, address=address):
            pair(promus, url)
            reply = pool.submit(reply_of, GatewayClient.remote(url), "hi")
            wait_for(lambda: brain.requests)
        with running_gateway(config, brain=brain, address=address):
            assert reply.result() == "1"


def test_every_route_needs_a_token(url):
    turn = f"turns/{new_id()}"
    routes = [("PUT", turn), ("DELETE", turn), ("GET", "health"), ("GET", "approvals")]
    routes += [("POST", path) for path in ("approvals/a", "sync", "stop", "unknown")]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for method, path in routes:
        with pytest.raises(urllib.error.HTTPError, match="401") as refusal:
            direct.open(urllib.request.Request(f"{url}/v1/{path}", method=method))
        refusal.value.close()


def test_plain_http_stays_on_loopback():
    with pytest.raises(ConfigError, match="SSH tunnel"):
        GatewayClient.remote("http://agent.invalid:8080")
    with pytest.raises(ConfigError, match="no gateway's URL"):
        GatewayClient.remote("localhost:8080")
    with pytest.raises(ConfigError, match="TLS proxy"):
        Address(8080, "agent.invalid")
