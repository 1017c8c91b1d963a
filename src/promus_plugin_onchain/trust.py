"""All that the chain says for and against one agent. Importing this loads web3."""

import attrs

from promus_core import Chain, Config, ConfigError, PromusError
from promus_core.chain import Ref, Reverted, parse_address
from promus_core.naming import ListingId
from promus_plugin_onchain.discovery import Found, open_directory
from promus_plugin_onchain.pulse.commitments import Commitment, Score, open_records
from promus_plugin_onchain.pulse.deployment import gate_of

__all__ = ["Assessment", "Verdict", "assess_agent"]


@attrs.frozen(kw_only=True)
class Verdict:
    """The record as one gate counts it, beside the least that the gate asks for."""

    gate: str
    passed: bool
    score: int
    min_score: int
    count: int
    min_count: int
    executed: int
    min_executed: int


@attrs.define(kw_only=True)
class Assessment:
    """`missing` says why there is no "listing", "record" or "verdict"."""

    listing: Found | None = None
    record: Score | None = None
    commitments: list[Commitment] = attrs.field(factory=list)
    verdict: Verdict | None = None
    missing: dict[str, str] = attrs.field(factory=dict)


async def assess_agent(config: Config, who: str, *, gate: str = "", limit: int = 20) -> Assessment:
    """`who` is a reference, a listing's id or an ENS name. `gate` defaults to the operator's."""
    found, who, gate = Assessment(), who.strip(), gate.strip() and parse_address(gate.strip())
    try:
        async with open_directory(config) as directory:
            found.listing = await directory.look_up(who)
    except PromusError as error:
        if ListingId.parse(who, config):
            raise
        found.missing["listing"] = str(error)
    listing = found.listing
    if listing and not listing.ref:
        found.missing |= dict.fromkeys(("record", "verdict"), "It is no Promus agent's listing.")
        return found
    async with open_records(config, (listing and listing.ref) or who) as (records, ref):
        try:
            found.record = await records.score(ref)
            found.commitments = [each async for each in records.history(ref.token, limit)]
        except PromusError as error:
            found.missing["record"] = str(error)
        try:
            found.verdict = await _ask_gate(config, records.chain, ref, gate)
        except PromusError as error:
            found.missing["verdict"] = str(error)
    return found


async def _ask_gate(config: Config, chain: Chain, ref: Ref, address: str) -> Verdict:
    owner = address or (config.identity and config.identity.operator)
    if not owner:
        raise ConfigError("This agent has no operator, and so no gate. Give a gate's address.")
    gate = gate_of(chain, owner).at(address) if address else gate_of(chain, owner)
    if not await chain.code(gate.address):
        fix = "Check the address" if address else "Run `promus deploy`, or give a gate's address"
        whose = "at that address" if address else "of yours"
        raise ConfigError(f"There is no gate {whose} on {chain.network.name}. {fix}.")
    try:
        policy = await chain.read(gate.call("policy"))
        verdict = await chain.read(gate.call("check", ref.token))
    except Reverted as error:
        raise ConfigError(f"{gate.address} is not a Pulse gate. Check the address.") from error
    return Verdict(
        gate=gate.address,
        **verdict,
        min_score=policy["minScore"],
        min_count=policy["minCount"],
        min_executed=policy["minExecuted"],
    )
