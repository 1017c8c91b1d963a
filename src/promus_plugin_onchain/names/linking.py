"""Ties a name and a listing to each other, and unties them."""

from contextlib import AbstractAsyncContextManager, nullcontext

import attrs

from promus_core import Config, ConfigError, PromusError
from promus_core.chain import Call
from promus_core.naming import TOKEN_RECORD, Ens, ens_url, normal_name, open_ens, resolve_ref
from promus_core.wallet import OperatorWallet, open_operator, send_repeatably
from promus_plugin_onchain.cards import clean
from promus_plugin_onchain.listing import Draft, Listing, Review, Standing
from promus_plugin_onchain.names.control import prepare, read_control
from promus_plugin_onchain.names.records import (
    Record,
    Resolver,
    binding_records,
    content_record,
    profile_records,
    text_records,
)
from promus_plugin_onchain.pulse.commitments import RECORD_KEYS, public_records
from promus_plugin_onchain.settings import settings_of

_SHOWN_TEXTS = ("name", "description", "avatar", *RECORD_KEYS)


@attrs.frozen(kw_only=True)
class NamePlan:
    """`changes` holds each record's present and new value. `draft` is None if the card stays."""

    name: str
    network: str
    creates: bool
    changes: dict[str, tuple[str, str]]
    draft: Draft | None


@attrs.frozen(kw_only=True)
class NameReport:
    name: str
    address: str | None
    ref: str | None
    """The agent that the name points to, if that agent claims the name too."""
    verified: bool
    records: dict[str, str]
    problems: tuple[str, ...]


async def link_name(
    listing: Listing,
    name: str,
    *,
    contenthash: str | None = None,
    operator: OperatorWallet | None = None,
    review: Review[NamePlan] = None,
) -> NameReport:
    """Give the agent a subname, or bring its records up to date. `listing.sent` gets the hashes.

    Args:
        contenthash: An IPFS CID for the name to point to.
        operator: The wallet that controls the parent name, on ENS's chain.
    """
    name = normal_name(name)
    if name.count(".") < 2:
        raise ConfigError(
            f"{name} should stay your own. Give the agent a subname, as agent.{name}."
        )
    content = [content_record(contenthash)] if contenthash else []
    async with open_ens(listing.config) as ens:
        standing = await listing.listed()
        draft = await listing.draft(attrs.evolve(standing, name=name))
        if standing.name != name:
            await listing.holder()  # before anything is spent on ENS
        await ens.address(name)  # which says plainly if the chain has no ENS
        async with _signer(listing.config, ens, operator) as signer:
            node, address, preparation = await prepare(ens.chain, name, signer.address)
            resolver = Resolver(ens.chain, address, node)
            wanted = [*_binding(ens, listing, standing), *profile_records(draft.card), *content]
            changes = await _differences(resolver, wanted)
            plan = _plan(name, ens, preparation is not None, changes, standing, draft)
            if review and (plan.creates or changes or plan.draft):
                await review(plan)
            for call in (preparation, resolver.write(list(changes)) if changes else None):
                if call:
                    await _send(listing, ens, signer, name, call)
    await listing.claim_name(name, draft)
    return await show_name(listing.config, name)


async def unlink_name(
    listing: Listing,
    name: str | None = None,
    *,
    operator: OperatorWallet | None = None,
    review: Review[Draft] = None,
) -> str | None:
    """End the listing's claim, and clear the name's records. The subname stays the operator's.

    Gives the reason if the records had to be left, as when the name is a former owner's.
    """
    name = normal_name(name) if name else await own_name(listing)
    standing = await listing.listed()
    claim = None if standing.name == name else standing.name
    draft = await listing.draft(attrs.evolve(standing, name=claim))
    if review and draft.uri != standing.uri:
        await review(draft)
    await listing.claim_name(claim, draft)
    try:
        async with open_ens(listing.config) as ens:
            if await ens.text(name, TOKEN_RECORD) != str(listing.ref):
                return None
            control = await read_control(ens.chain, name)
            async with _signer(listing.config, ens, operator) as signer:
                if control.holder != signer.address or not control.resolver:
                    return f"{name} is not this wallet's, so its records stay. None is believed."
                resolver = Resolver(ens.chain, control.resolver, control.node)
                ours = [*_binding(ens, listing, standing), *profile_records(draft.card)]
                cleared = [record.cleared() for record in (*ours, content_record(None))]
                call = resolver.write(list(await _differences(resolver, cleared)))
                await _send(listing, ens, signer, name, call)
    except PromusError as error:
        return f"The records of {name} stay. {error} Then run `promus ens unlink {name}`."
    return None


async def own_name(listing: Listing) -> str:
    if (standing := await listing.standing()) and standing.name:
        return standing.name
    ens_url(listing.config)  # on a network with no ENS, that is the thing to say
    raise ConfigError("The agent has no ENS name. `promus ens link NAME` gives it one.")


async def show_name(config: Config, name: str) -> NameReport:
    name = normal_name(name)
    async with open_ens(config) as ens:
        address = await ens.address(name)
        texts = {key: await ens.text(name, key) for key in (*_SHOWN_TEXTS, TOKEN_RECORD)}
    ref, problems = None, []
    try:
        ref = str(await resolve_ref(name, config))
    except ConfigError as error:
        problems.append(str(error))
    return NameReport(
        name=name,
        address=address,
        ref=ref,
        verified=ref is not None,
        records={key: clean(text, 1024) for key, text in texts.items() if text},
        problems=tuple(problems),
    )


async def stale_records(listing: Listing, standing: Standing) -> list[str]:
    """Those records of the claimed name that no longer give this agent and its wallet."""
    if not standing.name:
        return []
    async with open_ens(listing.config) as ens:
        wanted = _binding(ens, listing, standing)
        control = await read_control(ens.chain, standing.name)
        if control.resolver:
            resolver = Resolver(ens.chain, control.resolver, control.node)
            wanted = list(await _differences(resolver, wanted))
    return [record.label for record in wanted]


def _binding(ens: Ens, listing: Listing, standing: Standing) -> list[Record]:
    pulse = public_records(listing.chain, listing.ref, settings_of(listing.config).pulse)
    return [*binding_records(ens, listing.ref, standing.id, standing.writer), *text_records(pulse)]


async def _differences(resolver: Resolver, wanted: list[Record]) -> dict[Record, bytes]:
    present = {record: await resolver.read(record) for record in wanted}
    return {record: value for record, value in present.items() if value != record.value}


def _plan(
    name: str,
    ens: Ens,
    creates: bool,
    changes: dict[Record, bytes],
    standing: Standing,
    draft: Draft,
) -> NamePlan:
    shown = {each.label: (each.shown(old), each.shown(each.value)) for each, old in changes.items()}
    changed = None if draft.uri == standing.uri else draft
    network = ens.chain.network.label
    return NamePlan(name=name, network=network, creates=creates, changes=shown, draft=changed)


def _signer(
    config: Config, ens: Ens, given: OperatorWallet | None
) -> AbstractAsyncContextManager[OperatorWallet]:
    return nullcontext(given) if given else open_operator(config, ens.chain)


async def _send(listing: Listing, ens: Ens, signer: OperatorWallet, name: str, call: Call) -> None:
    receipt = await send_repeatably(ens.chain, signer, call, f"ens:{name}:{call}")
    listing.sent.append(receipt.hash)
