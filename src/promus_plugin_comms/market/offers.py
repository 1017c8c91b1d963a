"""Holds a job's terms against the agent's offerings. It opens nothing, and asks no model."""

from decimal import Decimal

import attrs

from promus_core import ConfigError, PluginContext
from promus_core.chain import Asset
from promus_plugin_comms.directory import Party
from promus_plugin_comms.market.contract import Contract
from promus_plugin_comms.market.job import MARGIN_SECONDS, Job, JobError, JobState, Role, percent
from promus_plugin_comms.market.stewards import NOBODY, Stewards
from promus_plugin_comms.settings import HOUR, Offering


class Unfit(JobError):
    """No offering covers the job."""


@attrs.frozen
class Offer:
    """An offering, with its asset and stewards looked up."""

    offering: Offering
    asset: Asset
    price: int
    stewards: frozenset[Party | None]

    def objection(self, job: Job, now: float) -> str | None:
        wanted = self.offering
        if job.asset.key != self.asset.key or job.amount < self.price:
            return f"it pays less than {self.asset.format(self.price)}"
        if job.parties.get(Role.STEWARD, NOBODY) not in self.stewards:
            return f"its steward, {job.names.get(Role.STEWARD, 'none')}, is not trusted"
        if job.review_seconds > wanted.max_review_hours * HOUR:
            return f"its review takes over {wanted.max_review_hours} hours"
        least, most = wanted.min_dispute_hours, wanted.max_dispute_hours
        if not least * HOUR <= job.dispute_seconds <= most * HOUR:
            return f"its dispute window is not from {least} to {most} hours"
        if percent(job.fallback_share) < wanted.min_fallback_percent:
            return f"its fallback is under {wanted.min_fallback_percent}%"
        time_left = Decimal(job.deadline - now - MARGIN_SECONDS)
        if job.state is JobState.FUNDED and time_left < wanted.delivery_hours * HOUR:
            return "too little time is left"
        return None


@attrs.frozen
class Offers:
    _ctx: PluginContext
    _contract: Contract
    _stewards: Stewards

    async def resolve(self) -> list[Offer]:
        settings, offers = self._ctx.settings, []
        for offering in settings.offerings:
            try:
                asset = await self._contract.asset(offering.asset)
                choices = offering.stewards or (settings.steward,)
                stewards = frozenset([await self._stewards.find(each) for each in choices])
                offers.append(Offer(offering, asset, asset.parse(offering.price), stewards))
            except ConfigError as error:
                raise ConfigError(f"The offering {offering.name!r} is wrong. {error}") from error
        return offers

    async def fitting(self, job: Job, now: float, name: str | None = None) -> Offering:
        """The first that the terms meet, or only the one that the buyer asked for by `name`."""
        objections = []
        for offer in await self.resolve():
            if name is None or name.casefold() == offer.offering.name.casefold():
                if (objection := offer.objection(job, now)) is None:
                    return offer.offering
                objections.append(f"for {offer.offering.name}, {objection}")
        raise Unfit(f"No offering covers it: {'; '.join(objections) or 'there is none like it'}.")
