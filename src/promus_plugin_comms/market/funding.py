"""Puts a new job's price in escrow."""

from decimal import Decimal
from typing import TypedDict

import attrs

from promus_core import ConfigError, PluginContext, Wallet, crypto
from promus_core.amounts import parse_amount
from promus_core.chain import MARKET, ZERO_ADDRESS, Reverted
from promus_core.ledger import Ledger
from promus_plugin_comms.contacts import Contacts
from promus_plugin_comms.directory import Directory
from promus_plugin_comms.formats import Brief, seal_brief
from promus_plugin_comms.market.book import UNASKED, Book
from promus_plugin_comms.market.contract import Contract
from promus_plugin_comms.market.credits import Credits
from promus_plugin_comms.market.job import WHOLE, Job, JobError
from promus_plugin_comms.market.stewards import Stewards
from promus_plugin_comms.parcels import Parcels, clean, compose
from promus_plugin_comms.repeats import intent_for
from promus_plugin_comms.settings import HOUR, LONGEST_NAME, Terms

INTENT = "job funding"


class TermChanges(TypedDict, total=False):
    """In place of the settings of the same names."""

    steward: str
    deliver_hours: Decimal
    review_hours: Decimal
    dispute_hours: Decimal
    fallback_percent: Decimal


@attrs.frozen(kw_only=True)
class Order:
    to: str
    text: str
    amount: str | Decimal
    token: str | None
    offering: str | None
    terms: Terms
    key: str | None
    confirm: bool


def basis_points(percent: str | Decimal) -> int:
    share = parse_amount(
        percent.strip().removesuffix("%") if isinstance(percent, str) else percent, 2
    )
    if share > WHOLE:
        raise ConfigError(f"The provider's share is a percentage from 0 to 100, not {percent}.")
    return share


@attrs.frozen
class Funding:
    _ctx: PluginContext
    _directory: Directory
    _contacts: Contacts
    _contract: Contract
    _book: Book
    _stewards: Stewards
    _parcels: Parcels
    _credits: Credits

    async def fund(self, order: Order) -> Job:
        ctx, directory, terms = self._ctx, self._directory, order.terms
        content, asset = compose(order.text), await self._contract.asset(order.token)
        amount, share = asset.parse(order.amount), basis_points(terms.fallback_percent)
        if not 0 < amount < 2**128:
            raise ConfigError("A job's amount must be above zero, and below 2^128 base units.")
        if len(offering := clean(order.offering or "")) > LONGEST_NAME:
            raise ConfigError(f"An offering's name has at most {LONGEST_NAME} characters.")
        me, provider = await directory.me(), await self._contacts.addressee(order.to)
        buyer, steward = await directory.addressee(*me), await self._stewards.appoint(terms.steward)
        if steward.token in (me.token, provider.party.token):
            raise ConfigError("The steward must be a third agent. Choose another, or none.")

        request = (provider.party, content, asset.key, str(amount), steward)
        async with intent_for(ctx, INTENT, order.key and clean(order.key), *request) as intent:
            parcel = await self._parcels.pack(content)
            brief = Brief(directory.chain_id, me, provider.party, offering or None, parcel)
            call = MARKET.call(
                "createJob",
                {
                    "buyerId": me.token,
                    "providerId": provider.party.token,
                    "providerEpoch": provider.epoch,
                    "steward": steward,
                    "asset": asset.address or ZERO_ADDRESS,
                    "amount": amount,
                    "deliverBy": int(await self._contract.now()) + int(terms.deliver_hours * HOUR),
                    "reviewWindow": int(terms.review_hours * HOUR),
                    "disputeWindow": int(terms.dispute_hours * HOUR),
                    "fallbackShare": share,
                },
                seal_brief(brief, crypto.new_key(), buyer.inbox_key, provider.inbox_key),
                value=0 if asset.address else amount,
            )
            try:
                sent = await ctx.require(Wallet).escrow(call, intent=intent, confirm=order.confirm)
            except Reverted as error:
                if error.name == "UnsupportedAsset":
                    problem = f"{asset.key} does not move exact amounts, as when it takes a fee."
                    raise JobError(f"{problem} Pay in another asset.") from error
                raise
            [funded] = MARKET.events("JobFunded", sent.receipt.logs)
            job = await self._contract.job(funded.arguments["jobId"], sent.receipt.block)
            record = ctx.require(Ledger).transactions.find(intent)
            self._book.note(job, UNASKED, bool(record and record.allowance))
            self._book.enter(job)
            self._credits.remember(asset)
        return await self._contract.job(job.id) if sent.repeated else job
