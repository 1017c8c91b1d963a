import os

import pytest
from ens.utils import raw_name_to_hash

from promus_core import ChainError, Config, ConfigError
from promus_core.chain import ETHER, Chain, from_hex, to_hex
from promus_core.naming import ListingId, normal_name, resolve_ref
from promus_core.wallet import address_of, find_payee
from promus_plugin_onchain.listing import Listing
from promus_plugin_onchain.names import (
    content_hash,
    interoperable,
    link_name,
    registration_key,
    unlink_name,
)
from support.chains import rpc

CID = "QmRAQB6YaCyidP37UdDnjFY5vQuiBrcqdyoW1CuDgwxkD4"
HASH = "0xe3010170122029f2d17be6139079dc48696d1f582a8530eb9805b561eda517e22a892c7e3f1f"
NAME = "agent.you.eth"


def read(ens, function, name, *keys):
    call = ens.resolver.call(function, raw_name_to_hash(name), *keys)
    answer = rpc(ens.url, "eth_call", {"to": call.to, "data": to_hex(call.data)}, "latest")
    return next(iter(call.function.outputs.decode(from_hex(answer)).values()))


def write(ens, owner, function, name, *values):
    ens.send(owner, ens.resolver.call(function, raw_name_to_hash(name), *values))


def test_the_published_vectors():
    registry = "0x8004A169FB4a3325136EB29fA0ceB6D2e539a432"
    assert interoperable(1, "0xd8dA6BF26964aF9D7eEd9e03E53415D37aA96045") == (
        "0x00010000010114d8da6bf26964af9d7eed9e03e53415d37aa96045"
    )
    assert interoperable(421614, registry).startswith("0x0001000003066eee14")
    assert registration_key(ListingId(1, registry, 167)) == (
        "agent-registration[0x000100000101148004a169fb4a3325136eb29fa0ceb6d2e539a432][167]"
    )
    assert to_hex(content_hash(f" ipfs://{CID}/")) == HASH


@pytest.mark.parametrize(
    "text", ["аpple.eth", "a..eth", "a b.eth", "x" * 300 + ".eth", "a\x1b.eth"]
)
def test_names_that_ens_refuses(text):
    with pytest.raises(ConfigError, match="not a valid ENS name"):
        normal_name(text)


def test_a_name_from_linking_to_a_handover(ens, ann, bob):
    ens.give("you.eth", ann.funded_on(ens.url).address)
    ref = ann.json("init")["ref"]
    assert "promus listing register" in ann.fails("ens", "link", NAME)
    ann.json("listing", "register", "--name", "Marina", "--icon", "ipfs://icon")
    assert "should stay your own" in ann.fails("ens", "link", "you.eth")
    assert "controlled by nobody" in ann.fails("ens", "link", "agent.other.eth")
    assert "avatar = ipfs://icon" in ann.run("ens", "link", NAME, code=2).stderr

    linked = ann.json("ens", "link", " Agent.You.eth", "--contenthash", CID)
    assert (linked["name"], linked["ref"], linked["verified"]) == (NAME, ref, True)
    assert (linked["address"], linked["records"]["name"]) == (ann.config.identity.agent, "Marina")
    assert linked["records"]["pulse.attester"] == "self-attested"
    assert linked["records"]["pulse.history"].startswith("eip155:")
    assert to_hex(read(ens, "contenthash", NAME)) == HASH
    assert ann.json("ens", "link", NAME)["txs"] == []
    assert ann.elsewhere("new").json("restore", NAME)["ref"] == ref

    bob.json("init")
    assert bob.json("listing", "show", NAME)["ens"] == NAME
    assert bob.json("contacts", "add", NAME)["ref"] == ref
    [allowed] = bob.json("allow", NAME, "--per-day", "1")["allowances"]
    assert allowed["to"] == ann.config.identity.agent

    [stale] = ann.json("keys", "rotate")["problems"]
    assert f"{NAME} are stale: address" in stale
    paid = bob.json("transfer", "--to", NAME, "--amount", "0.1")["to"]
    assert paid == ann.config.identity.agent != allowed["to"]
    assert ann.json("ens", "link", NAME)["address"] == paid
    assert ann.json("status")["notices"] == []

    carol = bob.elsewhere("carol")
    ann.json("handover", "offer", carol.json("handover", "request", NAME)["code"])
    assert "promus ens unlink" in carol.json("handover", "accept", NAME)["problems"][0]
    assert "not this wallet's" in carol.json("ens", "unlink")["problems"][0]
    assert "not believed" in bob.fails("transfer", "--to", NAME, "--amount", "0.1")
    assert carol.json("status")["notices"] == []


async def test_a_wrapped_parent_and_a_name_that_only_claims(ens, agent):
    operator = agent.config.identity.operator
    rpc(ens.url, "anvil_setBalance", operator, hex(ETHER))
    ens.give("you.eth", operator, wrapped=True)
    async with Listing(agent) as listing:
        ref = (await listing.register()).ref
        assert (await link_name(listing, NAME)).verified
        assert rpc(ens.url, "eth_getTransactionCount", agent.wallet.address, "latest") == "0x0"

        thief = address_of(os.urandom(32))
        ens.give("thief.eth", thief)
        write(ens, thief, "setText", "thief.eth", "promus.agent", ref)
        with pytest.raises(ConfigError, match="does not claim that name"):
            await resolve_ref("thief.eth", agent.config)

        assert await unlink_name(listing) is None
        assert read(ens, "text", NAME, "promus.agent") == ""
        assert read(ens, "addr(bytes32,uint256)", NAME, 60) == bytes(20)


async def test_a_persons_name_is_paid_only_where_it_is_safe(ens, agent):
    owner, elsewhere, chain = address_of(os.urandom(32)), "0x" + "11" * 20, agent.require(Chain)
    ens.give("pal.eth", owner)

    async def address():
        return (await find_payee(chain, agent.config, "Pal.eth")).address

    with pytest.raises(ConfigError, match="has no address"):
        await address()
    write(ens, owner, "setAddr(bytes32,address)", "pal.eth", owner)
    assert await address() == owner
    write(ens, owner, "setAddr(bytes32,address)", "pal.eth", ens.wrapper.address)
    with pytest.raises(ConfigError, match="is a contract"):
        await address()
    coin = 0x80000000 | chain.network.chain_id
    write(ens, owner, "setAddr(bytes32,uint256,bytes)", "pal.eth", coin, from_hex(elsewhere))
    assert await address() == elsewhere

    with pytest.raises(ConfigError, match="has real money"):
        await resolve_ref("pal.eth", Config(network="arbitrum-one"))


async def test_an_endpoint_with_no_ens_is_named(anvil, monkeypatch):
    monkeypatch.setenv("PROMUS_ENS_RPC_URL", anvil)
    with pytest.raises(ChainError, match=r"has no ENS.*PROMUS_ENS_RPC_URL"):
        await resolve_ref(NAME, Config())
