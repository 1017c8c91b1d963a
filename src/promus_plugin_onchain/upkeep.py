"""Finds where the listing and the ENS name have fallen behind the agent."""

from promus_core import Finding, PluginContext, PromusError
from promus_core.chain import MissingDependency
from promus_plugin_onchain.listing import Listing, Standing
from promus_plugin_onchain.names import stale_records

_PUBLISH = "Run `promus listing set`."
_CONDITIONS = ("card", "wallet", "ens")


async def raise_notices(ctx: PluginContext) -> None:
    async with Listing(ctx) as listing:
        faults = await _faults(listing, await _standing(listing))
    for condition in _CONDITIONS:
        if fault := faults.get(condition):
            ctx.notify(f"{fault.detail} {fault.fix}", condition=condition)
        else:
            ctx.resolve(condition)


async def check(ctx: PluginContext) -> Finding:
    async with Listing(ctx) as listing:
        if (standing := await _standing(listing)) is None:
            return Finding("The agent is not listed.")
        faults = await _faults(listing, standing)
    return next(iter(faults.values()), Finding(f"Listing {standing.id.number} is up to date."))


async def objection(ctx: PluginContext) -> str | None:
    async with Listing(ctx) as listing:
        standing = await _standing(listing)
    if standing and standing.custody == "simple":
        return (
            "The listing and its reputation are in simple custody, and would not go with the "
            "agent: `promus listing custody vault` changes that."
        )
    return None


async def keys_changed(ctx: PluginContext) -> None:
    async with Listing(ctx) as listing:
        if (standing := await _standing(listing)) is None:
            return
        try:
            await listing.renew_wallet()
        except PromusError as error:
            await listing.unset_stale_wallet()
            raise PromusError(f"The listing lacks the new wallet. {error} {_PUBLISH}") from error
        # Raised, since that is how it reaches the operator who is at the terminal now.
        if fault := await _name_fault(listing, standing):
            ctx.notify(f"{fault.detail} {fault.fix}", condition="ens")
            raise PromusError(f"{fault.detail} {fault.fix}")


async def _standing(listing: Listing) -> Standing | None:
    try:
        return await listing.standing()
    except MissingDependency:
        return None


async def _faults(listing: Listing, standing: Standing | None) -> dict[str, Finding]:
    # Once the agent is sold or rekeyed elsewhere, this host has no say in its listing.
    if standing is None or standing.writer != listing.identity.agent:
        return {}
    faults = {}
    try:
        if (await listing.draft(standing)).uri != standing.uri:
            faults["card"] = Finding("The published card is out of date.", _PUBLISH)
    except PromusError as error:
        faults["card"] = Finding("The published card is out of date.", str(error))
    if standing.wallet != standing.writer:
        faults["wallet"] = Finding("The listing does not give the agent's wallet.", _PUBLISH)
    if fault := await _name_fault(listing, standing):
        faults["ens"] = fault
    return faults


async def _name_fault(listing: Listing, standing: Standing) -> Finding | None:
    if not (name := standing.name):
        return None
    try:
        stale = await stale_records(listing, standing)
    except PromusError as error:
        return Finding(f"The ENS records of {name} could not be checked.", str(error))
    if not stale:
        return None
    return Finding(
        f"The ENS records of {name} are stale: {', '.join(stale)}.",
        f"Run `promus ens link {name}`, or `promus ens unlink` if the name is not yours.",
    )
