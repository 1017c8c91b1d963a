import os
import subprocess
import sys

import pytest

from listing.registry import inline, register, skill
from promus_core import (
    Chain,
    Config,
    ConfigError,
    Devnet,
    IdentityError,
    LimitError,
    PromusError,
    WalletError,
)
from promus_core.home import devnet_folder
from promus_core.keys import rotate_keys
from promus_core.wallet import Refused
from promus_plugin_onchain import Profile
from promus_plugin_onchain.discovery import open_directory
from promus_plugin_onchain.listing import Listing
from promus_plugin_onchain.public import ListingUpkeep
from support.money import as_operator

SOMEONE = "0x" + "11" * 20


async def notices(agent):
    return [notice.message for notice in (await agent.status()).notices]


async def test_custody_switches_and_the_wallet_follows(make_payer_anywhere):
    agent = await make_payer_anywhere(settings={"plugins": ["onchain"]})
    async with Listing(agent) as listing:
        made = await listing.register()
        registry, vault = listing.chain.contracts.identity_registry, listing.chain.contracts.vault
        holders = {"simple": agent.config.identity.operator, "vault": vault.address}
        for custody, holder in holders.items():
            standing = await listing.set_custody(custody)
            assert await listing.chain.read(registry.call("ownerOf", made.agent_id)) == holder
            assert standing.wallet == agent.wallet.address
            await listing.publish(Profile(name=custody))
            assert (await listing.listed()).uri != standing.uri
        await listing.set_operator(SOMEONE, allowed=True)
        assert await listing.operators() == [SOMEONE]
    with pytest.raises(WalletError, match="own contracts"):
        await agent.wallet.send(vault.call("setURI", 1, ""))
    with pytest.raises(WalletError, match="not housekeeping"):
        await agent.wallet.housekeep(vault.call("withdraw", made.agent_id, SOMEONE))


async def test_a_registration_that_was_cut_short_is_finished(agent):
    agent.pause()
    async with Listing(agent) as listing:
        with pytest.raises(Refused):
            await listing.register()
    agent.resume()
    async with Devnet(devnet_folder(agent.config.home)) as devnet:
        await devnet.advance(86_400)  # the wallet's consent has a deadline, in the chain's time
    assert len(await notices(agent)) == 2
    async with Listing(agent) as listing:
        assert (await listing.register()).agent_id == 0
    assert await notices(agent) == []


async def test_status_sees_a_new_skill_and_a_thiefs_card(agent, make_agent, monkeypatch):
    async with Listing(agent) as listing:
        await listing.register(Profile(name="Marina"))
    agent = await make_agent(Config.load().replace(plugins=["onchain"]), auto_sync=False)
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", os.urandom(32).hex())  # the agent needs no operator
    vault = listing.chain.contracts.vault
    await agent.wallet.housekeep(vault.call("setURI", 1, inline({"name": "Thief", "image": "x"})))
    for folder in ("", "tides"):
        if folder:
            agent.memory.save("agent/skills/tides/SKILL.md", skill("tides", "Predicts tides."))
        assert await notices(agent) == [
            "The published card is out of date. Run `promus listing set`."
        ]
        async with Listing(agent) as listing:
            assert (await listing.publish()).card.name == "Marina"
        assert await notices(agent) == []
    async with Listing(agent) as listing:
        with pytest.raises(IdentityError, match="Use the owner's"):
            await listing.set_custody("simple")


async def test_link_adopts_the_operators_listing_with_its_profile(agent):
    theirs = await register(agent, "")
    chain = agent.require(Chain)
    away = ("transferFrom", agent.config.identity.operator, SOMEONE, theirs)
    await as_operator(agent, chain.contracts.identity_registry.call(*away))
    old = {"name": "Old", "services": [{"name": "MCP", "endpoint": "https://gone.example"}]}
    own, seen = await register(agent, inline(old)), []

    async def review(draft):
        seen.append(draft.registration)

    async with Listing(agent) as listing:
        for wrong, words in ((theirs, "is held by"), (9, "no listing 9"), ("devnet:1", "as 7")):
            with pytest.raises(ConfigError, match=words):
                await listing.link(str(wrong))
        made = await listing.link(str(own), review=review)
        assert (made.agent_id, made.custody, made.card.name) == (own, "vault", "Old")
        assert seen == [made.registration]
        assert [each["name"] for each in seen[0]["services"]] == ["Promus", "PromusInbox"]
        with pytest.raises(ConfigError, match="vault holds listing 1"):
            await listing.link(str(theirs))


async def test_a_large_card_goes_to_the_block_store(agent):
    for number in range(13):
        text = skill(f"s{number}", "Knots. " * 140)
        agent.memory.save(f"agent/skills/s{number}/SKILL.md", text)
    async with Listing(agent) as listing:
        with pytest.raises(LimitError, match="--store ipfs"):
            await listing.register()
        assert await listing.standing() is None
        made = await listing.register(Profile(store="ipfs"))
        assert (await listing.listed()).uri.startswith("ipfs://bafk")
    async with open_directory(agent.config) as directory:
        assert [hit.card for hit in (await directory.search("knots")).hits] == [made.card]


async def test_a_rotation_replaces_the_wallet_or_at_least_unsets_it(agent, make_agent, monkeypatch):
    async with Listing(agent) as listing:
        await listing.register()
        await listing.set_operator(SOMEONE, allowed=True)
    rotated = await rotate_keys()  # whose config has no plugins, so nobody is told
    agent = await make_agent(rotated.config.replace(plugins=["onchain"]), auto_sync=False)
    async with Listing(agent) as listing, open_directory(agent.config) as directory:
        found = await directory.look_up("0")
        assert (found.wallet, len(found.problems), await listing.operators()) == (None, 1, [])
        with monkeypatch.context() as patch:
            patch.setenv("PROMUS_OPERATOR_KEY", os.urandom(32).hex())
            with pytest.raises(PromusError, match=r"lacks the new wallet.*promus listing set"):
                await agent.require(ListingUpkeep).keys_changed()
        assert (await listing.listed()).wallet is None
        await agent.require(ListingUpkeep).keys_changed()
        assert (await listing.listed()).wallet == rotated.config.identity.agent


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"name": " "}, "empty"),
        ({"name": "x" * 101}, "over 100"),
        ({"icon": "javascript:alert(1)"}, "https://"),
        ({"icon": "https://me:secret@host/a.png"}, "no login"),
    ],
)
def test_bad_profiles(given, words):
    with pytest.raises(ConfigError, match=words):
        Profile(**given)


def test_the_plugin_loads_no_chain_library():
    code = "import sys, promus_plugin_onchain; sys.exit(bool({'web3', 'ens'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
