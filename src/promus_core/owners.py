"""The agents that a wallet owns, and unlocking one from a web page. This loads web3."""

import asyncio
import os
from contextlib import closing

import attrs

from promus_core.agents import describe_agents
from promus_core.chain import AGENT_NFT, Chain, Ref, parse_address
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.identity.tokens import read_token
from promus_core.runtime.lifecycle import restore_agent
from promus_core.state import Database
from promus_core.wallet.operators import BrowserOperator
from promus_core.wallet.operators.page import Page as WalletRelay

__all__ = ["Holdings", "OwnedAgent", "WalletRelay", "owned_agents", "unlock_agent"]


@attrs.frozen(kw_only=True)
class OwnedAgent:
    """Anyone can send a wallet a token. It is not `claimed` until the wallet gives it keys."""

    ref: Ref
    claimed: bool
    version: int
    name_here: str | None


@attrs.frozen
class Holdings:
    owner: str
    count: int
    agents: list[OwnedAgent]


async def owned_agents(config: Config, owner: str, *, start: int = 0, limit: int = 20) -> Holdings:
    """One page of the tokens that `owner` holds on the config's network, in the chain's order."""
    owner = parse_address(owner)
    here = {each.ref.lower(): each.name for each in describe_agents(config.home) if each.ref}

    async def read(chain: Chain, index: int, block: int) -> OwnedAgent:
        number = await chain.read(AGENT_NFT.call("tokenOfOwnerByIndex", owner, index), block=block)
        token = await read_token(chain, Ref(chain.network.chain_id, AGENT_NFT.address, number))
        return OwnedAgent(
            ref=token.ref,
            claimed=token.writer is not None,
            version=token.position.version,
            name_here=here.get(str(token.ref).lower()),
        )

    async with open_chain(config) as chain:
        await chain.require(AGENT_NFT)
        block = await chain.block_number()
        count = await chain.read(AGENT_NFT.call("balanceOf", owner), block=block)
        indexes = range(start, min(start + limit, count))
        agents = await asyncio.gather(*(read(chain, index, block) for index in indexes))
    return Holdings(owner, count, agents)


async def unlock_agent(
    ref: str, relay: WalletRelay, *, home: str | os.PathLike[str] | None = None
) -> Config:
    """`restore_agent`, signed by the browser wallet behind `relay`. It sends no transaction."""
    config = Config(home=home)
    with closing(Database(config.home / "operator" / "journal.db")) as database:
        async with open_chain(config, Ref.parse(ref, config).chain_id) as chain:
            wallet = await BrowserOperator.connect(relay, chain, database, config.wallet, Clock())
            return await restore_agent(ref, home=home, operator=wallet)
