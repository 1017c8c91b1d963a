"""Checks of the agent's keys, chain and storage. Each is for an agent that has a token."""

import asyncio

from promus_core.chain import CONTRACTS, Chain, Ref, format_ether
from promus_core.checks import Finding
from promus_core.config import Identity
from promus_core.identity import chain_status, wallet_key
from promus_core.runtime import Runtime
from promus_core.snapshot import Baseline, count_unsynced, known_copies
from promus_core.state import State
from promus_core.storage import BlockStore, CheckedStore, open_replicas
from promus_core.wallet import address_of
from promus_core.wallet.gas import low_balance


async def keys(agent: Runtime) -> Finding:
    identity, address = _identity(agent), address_of(wallet_key(agent.config))
    if address != identity.agent:
        detail = f"The cached keys are those of {address}, but the config names {identity.agent}."
        return Finding(detail, f"Run `promus restore {identity.ref}`.")
    return Finding(f"This host holds the keys of {address}.")


async def chain_id(agent: Runtime) -> Finding:
    chain, ref = agent.require(Chain), Ref.parse(_identity(agent).ref, agent.config)
    block, network = await chain.block_number(), chain.network  # which checks the endpoint's id
    if ref.chain_id != network.chain_id:
        detail = f"The token is on chain {ref.chain_id}, but {network.name} is {network.chain_id}."
        return Finding(detail, "Correct `network` in config.toml.")
    return Finding(f"{network.name} is chain {network.chain_id}, at block {block}.")


async def contracts(agent: Runtime) -> Finding:
    chain = agent.require(Chain)
    for contract in CONTRACTS:
        await chain.require(contract)
        if contract.artifact and not contract.artifact.matches(await chain.code(contract.address)):
            detail = f"The code at {contract.address} is not {contract.name}'s."
            return Finding(detail, "Set PROMUS_RPC_URL to another endpoint.")
    return Finding(f"{', '.join(each.name for each in CONTRACTS)} have the expected code.")


async def writer(agent: Runtime) -> Finding:
    status = await chain_status(agent.config, agent.require(Chain), agent.require(State).host_id)
    if status.owner != _identity(agent).operator or status.writer is None:
        fix = f"If it is yours, run `promus restore {status.ref}`; else `promus handover finish`."
        return Finding(f"The token was transferred to {status.owner}.", fix)
    if not status.keys_current:
        detail = f"The token's writer is {status.writer}, whose key this host lacks."
        return Finding(detail, f"Run `promus restore {status.ref}`.")
    active = "the active one" if status.active_here else "a standby"
    return Finding(f"The agent's wallet may write its memory, and this host is {active}.")


async def balance(agent: Runtime) -> Finding:
    chain = agent.require(Chain)
    held = await chain.balance(_identity(agent).agent)
    if held < low_balance((await chain.fees()).price):
        return Finding(f"{format_ether(held)} pays for few more syncs.", "Run `promus topup`.")
    return Finding(f"The wallet holds {format_ether(held)}.")


async def storage(agent: Runtime) -> Finding:
    """It asks each place for the newest roots. `promus verify` reads every block."""
    config, own = agent.config, CheckedStore(agent.require(BlockStore)).own
    base = await asyncio.to_thread(Baseline.of, config.folder)
    roots = set(base.roots)
    copies = known_copies(config, base, own)
    answers = [set(await CheckedStore(own).find(roots))]
    async with open_replicas(config, own) as replicas:
        answers += [await replica.held(roots) for replica in replicas.values()]
    for copy, held in zip(copies, answers, strict=True):
        if not (copy.current and held == roots):
            detail = f"{copy.location} lacks some of the last sync. {copy.problem or ''}"
            return Finding(detail.strip(), "Run `promus verify`, which repairs it.")
    places = ", ".join(copy.location for copy in copies)
    if config.network != "devnet" and all(copy.on_this_machine for copy in copies):
        fix = "Add a replica on another machine, under [[storage.replicas]] in config.toml."
        return Finding(f"Every copy is on this machine: {places}.", fix)
    unsynced = await asyncio.to_thread(count_unsynced, config.folder)
    return Finding(f"The last sync is in {places}; {unsynced.files} file(s) have changed since.")


def _identity(agent: Runtime) -> Identity:
    assert agent.config.identity is not None
    return agent.config.identity
