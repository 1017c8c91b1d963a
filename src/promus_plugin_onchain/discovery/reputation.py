"""A listing's feedback. Anyone can post some, so what a real buyer posted is counted apart."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import attrs

from promus_core.chain import (
    AGENT_NFT,
    MARKET,
    Chain,
    Contract,
    Reverted,
    RpcError,
    parse_function,
)
from promus_plugin_onchain.cards import clean
from promus_plugin_onchain.listing import JOB_TAG, is_ratable

_MOST_CLIENTS = 400
_CLIENTS_PER_CALL = 50
_MOST_JOBS = 100
_JOBS_AT_ONCE = 10
_MOST_TAGS = 5
# With the tags as bytes, since a stranger's need not be UTF-8.
_READ_ALL = parse_function(
    "readAllFeedback(uint256,address[],string,string,bool)"
    "(address[],uint64[],int128[],uint8[],bytes[],bytes[],bool[])"
)


@attrs.frozen
class Score:
    count: int
    clients: int
    mean: float


@attrs.frozen(kw_only=True)
class Reputation:
    jobs: Score | None = None
    """From 0 to 100: one rating for each settled job, from its buyer."""
    unchecked: dict[str, Score] = attrs.field(factory=dict)
    """The rest, under its most used tags."""
    complete: bool = True
    """False if there was more feedback than is read."""


class _Entry(NamedTuple):
    client: str
    value: Decimal
    tag: bytes
    detail: bytes


async def read_reputation(chain: Chain, listing: int, token: int | None) -> Reputation:
    """`token` is the listing's agent, if it has one."""
    entries, is_whole = await _read_entries(chain, listing)
    claims = {  # a client's later rating of a job replaces the earlier
        (each.client, int(each.detail)): each
        for each in entries
        if token and each.tag == JOB_TAG.encode() and _is_rating(each)
    }
    checked = list(claims)[:_MOST_JOBS]
    ratings: dict[tuple[str, int], _Entry] = {}
    for first in range(0, len(checked), _JOBS_AT_ONCE):
        some = checked[first : first + _JOBS_AT_ONCE]
        answers = await asyncio.gather(*(_is_buyer(chain, *claim, token) for claim in some))
        ratings |= {
            claim: claims[claim] for claim, holds in zip(some, answers, strict=True) if holds
        }
    by_tag = defaultdict(list)
    for each in entries:
        if not (each.tag == JOB_TAG.encode() and _is_rating(each) and _key(each) in ratings):
            by_tag[clean(each.tag.decode(errors="replace"), 32)].append(each)
    commonest = sorted(by_tag, key=lambda tag: -len(by_tag[tag]))[:_MOST_TAGS]
    by_job = {job: entry for (_client, job), entry in ratings.items()}
    return Reputation(
        jobs=_score(list(by_job.values())) if by_job else None,
        unchecked={tag: _score(by_tag[tag]) for tag in commonest},
        complete=is_whole and len(claims) <= _MOST_JOBS,
    )


async def _read_entries(chain: Chain, listing: int) -> tuple[list[_Entry], bool]:
    """The earliest clients' come first, so that a flood cannot push out what was there."""
    registry = chain.contracts.reputation_registry
    reader = Contract(registry.name, registry.address, [_READ_ALL])
    try:
        clients = await chain.read(registry.call("getClients", listing))
    except (Reverted, RpcError):  # so many that the node gives up
        return [], False
    is_whole = len(clients) <= _MOST_CLIENTS

    async def read(some: Sequence[str]) -> list[_Entry]:
        nonlocal is_whole
        try:
            found = await chain.read(reader.call("readAllFeedback", listing, some, "", "", False))
        except (Reverted, RpcError):
            if len(some) == 1:
                is_whole = False
                return []
            return [*await read(some[: len(some) // 2]), *await read(some[len(some) // 2 :])]
        return [
            _Entry(client, Decimal(value).scaleb(-decimals), tag, detail)
            for client, _, value, decimals, tag, detail, _ in zip(*found.values(), strict=True)
        ]

    entries = []
    for first in range(0, min(len(clients), _MOST_CLIENTS), _CLIENTS_PER_CALL):
        entries += await read(clients[first : first + _CLIENTS_PER_CALL])
    return entries, is_whole


def _is_rating(entry: _Entry) -> bool:
    return entry.detail.isdigit() and len(entry.detail) < 20 and 0 <= entry.value <= 100


def _key(entry: _Entry) -> tuple[str, int]:
    return entry.client, int(entry.detail)


async def _is_buyer(chain: Chain, client: str, job_id: int, provider: int | None) -> bool:
    try:
        job = await chain.read(MARKET.call("jobOf", job_id))
    except Reverted:
        return False
    if not (is_ratable(job) and job["provider"]["agentId"] == provider):
        return False
    buyer = await chain.read(AGENT_NFT.call("agentOf", job["buyer"]["agentId"]))
    return bool(buyer["tenure"] == job["buyer"]["tenure"] and client == buyer["writer"])


def _score(entries: Sequence[_Entry]) -> Score:
    mean = sum(each.value for each in entries) / Decimal(len(entries))
    return Score(len(entries), len({each.client for each in entries}), round(float(mean), 2))
