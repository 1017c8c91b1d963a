"""A buyer's rating of a job, in the provider's ERC-8004 reputation."""

from collections.abc import Mapping
from typing import Any

import attrs

from promus_core import ConfigError
from promus_core.chain import AGENT_NFT, MARKET, Chain, Ref, Reverted
from promus_core.naming import ListingId, listing_of
from promus_core.wallet import Wallet
from promus_plugin_onchain.listing.standing import Host, identity_of

JOB_TAG = "promus-job"
"""The first tag of a job's rating. The second is the job's id."""

# From Accepted on, a job was delivered and has ended. Anyone can let an unwanted one expire.
_FIRST_SETTLED_STATE = 8


@attrs.frozen
class Rating:
    job: int
    score: int
    listing: str
    tx: str


def is_ratable(job: Mapping[str, Any]) -> bool:
    return bool(job["state"] >= _FIRST_SETTLED_STATE)


async def rate_job(agent: Host, job_id: int, score: int) -> Rating:
    """Give the provider a score from 0 to 100. It is public, and replaces any earlier one."""
    if not 0 <= score <= 100:
        raise ConfigError(f"A score is from 0 to 100, not {score}.")
    chain, own = agent.require(Chain), Ref.parse(identity_of(agent.config).ref, agent.config)
    try:
        job = await chain.read(MARKET.call("jobOf", job_id))
    except Reverted as error:
        raise ConfigError(f"There is no job {job_id}. `promus market list` shows them.") from error
    tenure = await chain.read(own.nft.call("tenureOf", own.token))
    if job["buyer"] != {"agentId": own.token, "tenure": tenure}:
        raise ConfigError(f"This agent did not buy job {job_id}. Only the buyer can rate it.")
    if not is_ratable(job):
        raise ConfigError(f"Job {job_id} has not been delivered and settled, so it has no rating.")
    provider = Ref(own.chain_id, AGENT_NFT.address, job["provider"]["agentId"])
    if (listing := await listing_of(chain, provider)) is None:
        raise ConfigError(f"{provider} has no listing to rate. Ask its operator to register one.")
    feedback = (listing[0], score, 0, JOB_TAG, str(job_id), "", "", bytes(32))
    call = chain.contracts.reputation_registry.call("giveFeedback", *feedback)
    receipt = await agent.require(Wallet).housekeep(call)
    return Rating(job_id, score, str(ListingId.on(chain, listing[0])), receipt.hash)
