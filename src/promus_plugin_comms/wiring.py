"""Builds the plugin's parts. Importing this loads web3."""

from promus_core import Finding, PluginContext
from promus_core.state import State
from promus_plugin_comms.checkup import check_setup
from promus_plugin_comms.contacts import Contacts
from promus_plugin_comms.directory import Directory
from promus_plugin_comms.market import Market
from promus_plugin_comms.market.book import Book
from promus_plugin_comms.market.contract import Contract
from promus_plugin_comms.market.credits import Credits
from promus_plugin_comms.market.funding import Funding
from promus_plugin_comms.market.keeper import Keeper
from promus_plugin_comms.market.offers import Offers
from promus_plugin_comms.market.papers import Papers
from promus_plugin_comms.market.stewards import Stewards
from promus_plugin_comms.market.work import Work
from promus_plugin_comms.messages import Messages
from promus_plugin_comms.messages.inbox import Inbox
from promus_plugin_comms.messages.mailbox import Mailbox
from promus_plugin_comms.messages.waking import Waker
from promus_plugin_comms.parcels import Parcels
from promus_plugin_comms.tables import create_tables


class Parts:
    def __init__(self, ctx: PluginContext) -> None:
        self._ctx = ctx
        directory, state = Directory(ctx), ctx.require(State)
        create_tables(state)
        self._parcels = parcels = Parcels(ctx)
        mailbox = Mailbox(state)
        self.contacts = contacts = Contacts(ctx, directory, mailbox.discard_sealed)

        inbox = Inbox(ctx, directory, contacts, mailbox, parcels)
        self.messages = Messages(ctx, directory, contacts, mailbox, parcels, inbox)
        self.waker = Waker(contacts, mailbox, inbox, self.messages)

        contract, stewards = Contract(ctx, directory), Stewards(ctx, directory)
        self.book = book = Book(ctx, directory, contract)
        papers = Papers(ctx, directory, contract, book, stewards, parcels)
        self._stewards, self._offers = stewards, Offers(ctx, contract, stewards)
        credits = Credits(ctx, directory, contract)
        funding = Funding(ctx, directory, contacts, contract, book, stewards, parcels, credits)
        self.market = market = Market(
            ctx, directory, contract, book, papers, stewards, self._offers, funding, credits
        )
        self.work = Work(directory, contacts, contract, book, papers, self._offers, market)
        self.keeper = Keeper(contract, book, papers, credits, market, self.work)

    async def check(self) -> Finding:
        return await check_setup(self._ctx, self._stewards, self._offers)

    async def aclose(self) -> None:
        await self._parcels.aclose()
