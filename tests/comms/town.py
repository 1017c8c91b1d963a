"""Agents with the comms plugin, each in a home of its own, on one chain."""

import asyncio
import inspect
from unittest import mock

from promus_core import Chain, Devnet, create_agent
from promus_core.chain import AGENT_NFT, ETHER, INBOX
from promus_core.home import devnet_folder
from promus_core.testing import ScriptedBrain
from promus_plugin_comms import Comms
from promus_plugin_comms.directory import Party
from promus_plugin_comms.formats import Pointer
from promus_plugin_comms.parcels import Parcels
from support.money import as_operator

HOUR, DAY = 3600, 86_400
PRICE = ETHER // 100
ESSAYS = {"name": "essay", "price": "0.01"}
ALLOWED = [{"to": "*", "per_day": "0.5"}]


def naming_a_malformed_gateway():
    """What is sent meanwhile points at blocks behind a URL that does not parse."""
    pointer = Pointer(bytes(32), (bytes(32),), "http://[::1:]")
    return mock.patch.object(Parcels, "pack", return_value=pointer)


class Resident:
    def __init__(self, runtime, brain, notices):
        self.runtime, self.brain, self.notices = runtime, brain, notices
        self.config, self.ref = runtime.config, runtime.config.identity.ref
        self.party = Party(int(self.ref.rpartition("/")[2]), 1)
        self.chain, self.comms = runtime.require(Chain), runtime.require(Comms)
        self.contacts, self.messages = self.comms.contacts, self.comms.messages
        self.market = self.comms.market
        self.serving = None

    def serve(self):
        self.serving = asyncio.create_task(self.runtime.serve())
        return self

    async def stop(self):
        self.serving.cancel()
        await asyncio.gather(self.serving, return_exceptions=True)

    async def inbox(self):
        """The status and text of each incoming message."""
        listing = await self.messages.list()
        return [(each.status, each.text) for each in listing.messages if not each.outgoing]

    async def send_raw(self, to, payload):
        await self.runtime.wallet.housekeep(
            INBOX.call("send", self.party[0], to.party[0], 1, payload)
        )

    async def sell(self, to="0x" + "77" * 20):
        owner = self.config.identity.operator
        await as_operator(self.runtime, AGENT_NFT.call("transferFrom", owner, to, self.party.token))

    def told(self, words):
        return [notice for notice in self.notices if words in notice]


class Town:
    def __init__(self, network, folder, make_agent, clock):
        self.network, self.folder, self.clock = network, folder, clock
        self.comms = {}
        """Settings that every agent starts from."""
        self._make_agent = make_agent

    async def mint(self, name, comms=None, plugins=("comms",), **settings):
        settings = {
            "storage": {"backend": "local"},
            "imports": {"claude_code": False},
            "allowances": ALLOWED,
            "plugin": {"comms": self.comms | (comms or {})},
            **settings,
        }
        home = self.folder / name
        return await create_agent(
            network=self.network, home=home, plugins=plugins, settings=settings
        )

    async def open(self, config, *steps, then=None, usd_per_step="0", **options):
        brain, notices = ScriptedBrain(*steps, then=then, usd_per_step=usd_per_step), []

        async def notify(notice):
            notices.append(notice.message)

        runtime = await self._make_agent(
            config, brain=brain, notify=notify, auto_sync=False, **options
        )
        resident = Resident(runtime, brain, notices)
        if self.network == "anvil":
            await resident.chain.request("anvil_setBalance", config.identity.agent, hex(ETHER))
        return resident

    async def agent(self, name, *steps, comms=None, settings=None, **options):
        return await self.open(await self.mint(name, comms, **(settings or {})), *steps, **options)

    async def skip(self, resident, seconds):
        """Move the chain's time."""
        if self.network == "anvil":
            await resident.chain.request("evm_increaseTime", seconds)
            await resident.chain.request("evm_mine")
        else:
            async with Devnet(devnet_folder(resident.config.home)) as devnet:
                await devnet.advance(seconds)

    async def until(self, condition):
        """Hurry the listeners' sleep along, until `condition` or what it awaits holds."""
        async with asyncio.timeout(30):
            while not (await found if inspect.isawaitable(found := condition()) else found):
                self.clock.advance(1)
                await asyncio.sleep(0.02)

    async def reaches(self, resident, id, state):
        async def is_there():
            return (await resident.market.job(id)).state == state

        await self.until(is_there)
        return await resident.market.job(id)

    async def collects(self, resident, id):
        async def is_collected():
            return (await resident.market.show(id)).credit == 0

        await self.until(is_collected)
