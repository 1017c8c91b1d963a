"""Each page in real Chromium. Every text that someone else could write holds markup."""

import asyncio
import importlib.util
from urllib.parse import quote

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from ens.utils import raw_name_to_hash
from playwright.async_api import expect

from console.world import MARKUP
from keys.test_browser_wallet import ANNOUNCED, PROVIDER, Extension
from promus_core import Chain, Config, Effect, Runtime, create_agent, tool
from promus_core.chain import AGENT_NFT, DEVNET, from_hex
from promus_core.desk import ApprovalDesk
from promus_core.devnet import DevnetFolder
from promus_core.events import Health
from promus_core.memory import Memory
from promus_core.notices import Notices
from promus_core.testing import ScriptedBrain, call
from promus_core.wallet import open_operator
from promus_plugin_onchain.listing import Listing
from promus_plugin_onchain.names import link_name
from support.chains import rpc, running_anvil
from support.ens_chain import install_ens

pytestmark = pytest.mark.asyncio(loop_scope="session")


def marina(**options):
    return Runtime(Config.load("marina"), auto_sync=False, **options)


async def test_a_wallet_lists_its_agents_and_unlocks_one(world, visit, tmp_path, monkeypatch):
    monkeypatch.setenv("PROMUS_DEVNET", str(world / "devnet"))
    async with marina() as agent, open_operator(agent.config, agent.require(Chain)) as operator:
        await operator.send(AGENT_NFT.call("transferFrom", operator.address, operator.address, 2))
    key = from_hex(DevnetFolder(world / "devnet").operator_key().strip())
    wallet = Extension(key, "", known={1, DEVNET.chain_id}, declines=True)

    async def install(page):
        await page.expose_function("askWallet", wallet.ask)
        await page.add_init_script(PROVIDER + ANNOUNCED)

    tab = await visit(install, home=tmp_path / "new host")
    await tab.shows("No agent is here yet", "Connect <b>Other</b>")
    await tab.page.get_by_label("Network").select_option("devnet")
    await tab.page.get_by_label("Owner").fill(MARKUP)
    await tab.press("Show agents")
    await tab.shows("not an address")
    await tab.press("Connect Test Wallet")
    await tab.shows("Agent #1 Locked", "Agent #2 Unclaimed")
    await expect(tab.page.get_by_role("button", name="Unlock")).to_have_count(1)

    await tab.press("Unlock agent #1")
    await tab.shows("declined in the wallet")
    wallet.declines = False
    await tab.press("Unlock agent #1")
    await tab.shows("promus is unlocked", "Another")
    await tab.follow("Memory")
    await tab.shows(f"Coffee, no sugar.{MARKUP}")
    assert wallet.sent == []


async def test_overview(world, visit):
    async with marina() as agent:
        agent.memory.save("user/<i id=x>.md", "New.")
        agent.require(Health).failed("comms.inbox", f"down{MARKUP}")
        agent.require(Notices).notify("test", f"`{MARKUP}` happened")
    tab = await visit()
    await tab.follow("Open marina")
    await tab.shows(agent.config.identity.ref, "Keystore0x", "1 unsynced", "user/<i id=x>.md")
    await tab.shows("1 of 1", f"Marina{MARKUP}", f"down{MARKUP}", f"{MARKUP} happened")
    await tab.press("Sync now")
    await expect(tab.page.get_by_text("Synced", exact=True)).to_be_visible(timeout=20_000)


async def test_memory_is_searched_edited_and_rolled_back(world, visit):
    tab, notes = await visit(), world / "agents/marina/memory"
    text = tab.page.get_by_label("Text")
    await tab.open("memory?in=agent")
    await expect(tab.page.locator("li a")).to_have_text(["agent/persona.md"])
    await tab.page.keyboard.press("/")
    await tab.page.keyboard.insert_text(f"coffee {MARKUP}")
    await tab.page.keyboard.press("Enter")
    await tab.follow("user/prefs.md")
    await expect(text).to_have_value(f"Coffee, no sugar.{MARKUP}\n")

    await text.fill("Cocoa.\nHot.\n")
    (notes / "user/prefs.md").write_text("Juice.\n")
    await tab.press("Save")
    await tab.shows("changed while you edited it")
    await expect(text).to_have_value("Cocoa.\nHot.\n")
    await tab.page.reload()
    await text.fill("Cocoa.\nHot.\n")
    await text.press("Control+Enter")
    await tab.shows("Saved user/prefs.md")
    assert (notes / "user/prefs.md").read_bytes() == b"Cocoa.\nHot.\n"

    await tab.follow("History")
    await tab.shows(f"-Tea, no sugar.{MARKUP}", f"+Coffee, no sugar.{MARKUP}")
    await tab.page.get_by_role("button", name="Roll back").last.click()
    await tab.shows("Rolled back")
    assert (notes / "user/prefs.md").read_text() == f"Tea, no sugar.{MARKUP}\n"

    await tab.open("memory/note")
    await tab.page.get_by_label("Path").fill('agent/"><i id=x>&#é.md')
    await text.fill("Mine.")
    await tab.press("Save")
    await tab.shows('Saved agent/"><i id=x>&#é.md')
    await tab.press("Delete")
    await tab.shows("Deleted")
    with Memory(Config.load("marina")) as memory:
        assert [note.path for note in memory.list("agent/")] == ["agent/persona.md"]


async def test_activity_is_filtered_and_checked(world, visit):
    tab = await visit()
    await tab.open(f"activity?q={quote(MARKUP)}")
    await tab.shows("The hash chain holds", f"fs.read{MARKUP}")
    await expect(tab.page.locator("tbody tr")).to_have_count(1)

    [segment] = world.glob("agents/marina/activity/*/*.jsonl")
    segment.write_text(segment.read_text().replace("guest:ann", "guest:bob"))
    await tab.page.get_by_label("Event").fill(MARKUP)
    await tab.press("Filter")
    await tab.shows("No entry matches", "does not match its anchored head")


async def test_money(world, visit):
    tab = await visit()
    await tab.open("money")
    await tab.shows("0.01 ETH used of 0.05 ETH today", f"tides{MARKUP}")
    await expect(tab.page.locator(".income .figure")).to_have_text("0.019 ETH", timeout=20_000)
    await expect(tab.page.locator(".model .figure")).to_have_text("$0.25")
    await expect(tab.page.locator(".gas rect").first).to_be_visible()
    ledger = await tab.page.request.get(f"{tab.page.url}/ledger.csv")
    assert '"escrow"' in await ledger.text()
    await tab.press("Pause")
    await tab.shows("The agent is paused")
    async with marina() as agent:
        assert (await agent.status()).paused
    await tab.press("Resume")
    await tab.shows("Resumed.")


async def test_work_has_a_chat_approvals_messages_and_jobs(world, visit):
    done = []

    @tool(effect=Effect.EXEC)
    def launch(what: str) -> str:
        """Launch something."""
        done.append(what)
        return what

    async def for_ever(_request):
        await asyncio.Event().wait()

    what = f"{MARKUP}\U000e0041\u200b"
    brain = ScriptedBrain(call("launch", what=what), f"Launched\u202e{MARKUP}", for_ever)
    tab = await visit(brain=brain, tools=[launch], auto_sync=False)
    await tab.open(f"work?session={quote('<i id=x>')}")
    await tab.shows(f"write up the tides?{MARKUP}", "Job 1 accepted", "Job 2 funded", "Due in")
    message = tab.page.get_by_label("Message", exact=True)
    await message.fill(f"Go{MARKUP}")
    await message.press("Enter")
    await tab.shows("Allow launch?", "\\U000e0041\\u200b", f"Go{MARKUP}", "1 waiting")
    assert done == []
    await tab.press("Approve")
    await tab.shows(f"Launched\\u202e{MARKUP}", "Nothing waits")
    assert done == [what]

    await message.fill("Think.")
    await message.press("Enter")
    await tab.press("Stop")
    await tab.shows("You stopped this turn")

    elsewhere = ScriptedBrain(call("launch", what="more"), "Very well.")
    async with marina(brain=elsewhere, tools=[launch]) as agent:
        with agent.approvals.answered_by(agent.require(ApprovalDesk).wait):
            await asyncio.gather(agent.ask("Again."), tab.press("Deny"))
    assert done == [what]
    assert "the operator said no" in elsewhere.results[0]


async def test_trust(world, visit, monkeypatch):
    tab = await visit()

    async def look_up(who):
        await tab.page.get_by_label("Agent").fill(who)
        await tab.press("Look up")

    with running_anvil() as url:
        monkeypatch.setenv("PROMUS_ENS_RPC_URL", url)
        async with marina() as agent, Listing(agent) as listing:
            operator = agent.config.identity.operator
            monkeypatch.setenv("PROMUS_OPERATOR_KEY", DevnetFolder(world / "devnet").operator_key())
            rpc(url, "anvil_setBalance", operator, hex(10**18))
            ens = install_ens(url)
            ens.give("you.eth", operator)
            pointer = (raw_name_to_hash("you.eth"), "promus.agent", listing.identity.ref)
            ens.send(operator, ens.resolver.call("setText", *pointer))
            await link_name(listing, "marina.you.eth")
        await tab.open("trust", "scribe")
        await look_up("Marina.you.eth")
        await tab.shows("Passes", "Confirmed: the listing", f"Knows tides.{MARKUP}", "revealed")
        await tab.shows("On its own word alone")
        await look_up("you.eth")
        await tab.shows("does not claim that name")
    await look_up("devnet:2")
    await tab.shows("Refused", "has no listing", "committed to nothing")
    await tab.page.get_by_label("Gate").fill("0x" + "11" * 20)
    await look_up("devnet:2")
    await tab.shows("no gate at that address")
    await look_up(MARKUP)
    await expect(tab.page.get_by_role("alert")).to_be_visible()
    await tab.shows()


async def test_empty_pages_on_a_phone_and_without_a_plugin(visit, monkeypatch):
    await create_agent("plain", identity=False, plugins=["onchain"])
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if "onchain" in name else find(name)
    )
    tab = await visit()
    await tab.page.set_viewport_size({"width": 340, "height": 700})
    for path, advice in {
        "overview": "promus init",
        "memory?in=user": "write one",
        "activity": "Give the agent something to do",
        "money": "nothing was charged",
        "work": "Say something to plain",
        "trust": "There is no such page",
        "work/jobs": "There is no such page",
    }.items():
        await tab.open(path, "plain")
        await tab.shows(advice)
        assert await tab.page.evaluate("document.documentElement.scrollWidth") == 340
    await tab.open("overview", "plain")
    await expect(tab.page.get_by_role("link", name="Trust")).to_have_count(0)


async def test_a_server_on_another_port_gets_no_cookie_and_no_way_in(visit):
    cookies = []

    async def neighbour(request):
        cookies.append(dict(request.cookies))
        return web.Response(text=f'<a href="{tab.root}">In</a>', content_type="text/html")

    tab, application = await visit(), web.Application()
    application.router.add_get("/", neighbour)
    async with TestServer(application) as server:
        page = await tab.page.context.new_page()
        await page.goto(str(server.make_url("/")))
        await page.get_by_role("link").click()
        await expect(page.get_by_role("heading")).to_contain_text("does not open the console")
    assert cookies == [{}]
