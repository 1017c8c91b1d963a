"""Two agents that have had a busy day, and a browser to look at them with."""

from contextlib import asynccontextmanager
from decimal import Decimal

from playwright.async_api import async_playwright

from promus_core import OPERATOR, Chain, Devnet, Runtime, create_agent
from promus_core.home import devnet_folder
from promus_core.ledger import Ledger
from promus_core.wallet import open_operator
from promus_plugin_comms import Comms
from promus_plugin_onchain import Profile
from promus_plugin_onchain.listing import Listing
from promus_plugin_onchain.pulse import Pulse
from promus_plugin_onchain.pulse.deployment import gate_of
from support.programs import program

MARKUP = '"></textarea></pre><i id=x>{{7*7}}</i><img src=x>'
SETTINGS = {
    "imports": {"claude_code": False},
    "allowances": [{"to": "*", "per_day": "0.05"}],
    "plugin": {"comms": {"offerings": [{"name": "essay", "price": "0.01"}]}},
}


@asynccontextmanager
async def chromium():
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=program("chromium"), args=offline
        )
        yield browser
        await browser.close()


async def populate(home, mark):
    """Marina is devnet:1 and Scribe devnet:2. All that they wrote ends in `mark`."""
    configs = [
        await create_agent(name, home=home, plugins=("onchain", "comms"), settings=SETTINGS)
        for name in ("marina", "scribe")
    ]

    async def approve(_request):
        return True

    options = {"auto_sync": False, "approve": approve}
    async with Runtime(configs[0], **options) as marina, Runtime(configs[1], **options) as scribe:
        await _trade(marina.require(Comms), scribe.require(Comms), mark)
        await _make_public(marina, mark)
        marina.require(Ledger).add_model_cost(
            OPERATOR, f"tides{mark}", plugin=None, model="claude", tokens=900, usd=Decimal("0.25")
        )
        marina.activity.record("tool", tool=f"fs.read{mark}", principal="operator", ok=True)
        marina.activity.record("gate", tool="shell.run", principal="guest:ann", allowed=False)
        for drink in ("Tea", "Coffee"):
            marina.memory.save("user/prefs.md", f"{drink}, no sugar.{mark}\n")
            await marina.sync()


async def _trade(marina, scribe, mark):
    await marina.contacts.add("devnet:2")
    await scribe.contacts.add("devnet:1")
    await scribe.messages.send("devnet:1", f"Can you write up the tides?{mark}")
    job = await scribe.market.create("devnet:1", "The tides at Dover", "0.02", offering="essay")
    await marina.market.take(job.id)
    await marina.market.deliver(job.id, "High water is at noon.")
    await scribe.market.accept(job.id)
    await marina.market.create("devnet:2", "Proofread it", "0.01", offering="essay")


async def _make_public(agent, mark):
    async with Listing(agent) as listing:
        await listing.register(Profile(name=f"Marina{mark}", description=f"Knows tides.{mark}"))
    chain, commitments = agent.require(Chain), agent.require(Pulse).commitments
    async with open_operator(agent.config, chain) as operator:
        await operator.send(gate_of(chain, operator.address).artifact.deployment)
    made = await commitments.commit(b"tides", "It was asked for.")
    async with Devnet(devnet_folder(agent.config.home)) as devnet:
        await devnet.advance(60)
    await commitments.reveal(made.id)
