"""What the tests of Pulse do around an agent."""

import asyncio
from contextlib import asynccontextmanager, suppress

from promus_core import Chain
from promus_core.ledger import Ledger
from promus_core.notices import Notices
from promus_plugin_onchain.pulse import Pulse
from support.programs import TOOLS, missing


def uniswap_folder():
    folder = TOOLS / "solidity" / "node_modules"
    return folder if (folder / "@uniswap" / "v4-core").is_dir() else missing("@uniswap/v4-core")


def own(agent):
    return agent.require(Pulse).commitments


def kinds(agent):
    return [line.kind for line in agent.require(Ledger).lines() if line.kind != "model"]


def notices(agent):
    return " ".join(notice.message for notice in agent.require(Notices).open())


async def sent_count(agent):
    return await agent.require(Chain).nonce(agent.wallet.address)


async def until(condition):
    async with asyncio.timeout(30):
        while not await condition():
            await asyncio.sleep(0.02)


async def once_committed(agent, clock, work, meanwhile=None):
    """Run `work`. When it has made a commitment, do `meanwhile` and open the window."""
    before, task = await own(agent).records.read("lastId"), asyncio.ensure_future(work)

    async def has_committed():
        return task.done() or await own(agent).records.read("lastId") > before

    await until(has_committed)
    if meanwhile:
        await meanwhile(task)
    for _ in range(2):  # the second wakes a sleeper that the first just missed
        clock.advance(15)
        await asyncio.sleep(0.01)
    return await task


@asynccontextmanager
async def serving(agent):
    task = asyncio.create_task(agent.serve())
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def in_state(agent, id, state, executed=False):
    async def is_there():
        found = await own(agent).records.get(id)
        return (found.state, found.executed) == (state, executed)

    await until(is_there)
