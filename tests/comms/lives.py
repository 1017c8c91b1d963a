"""A buyer and a provider whose processes kill themselves at each step that is new to them."""

import asyncio
import os
import signal

from promus_core import Chain, Config, Runtime
from promus_core.clock import Clock
from promus_core.testing import ScriptedBrain
from promus_plugin_comms import Comms
from wallet.faults import SEND, Wire

AMOUNT = "0.010000000000000019"


class Hurried(Clock):
    async def sleep(self, seconds):
        await super().sleep(min(seconds, 0.03) if seconds < 1 else seconds)


def die_once(home, step):
    if not (mark := home / f"died {step}").exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)


def mortal(environment, home, brain=None):
    os.environ.update(environment)
    return Runtime(Config.load(home=home), brain=brain, auto_sync=False, clock=Hurried())


def mine(agent, home):
    """It dies with each transaction signed but unsent, and again with it sent but unrecorded."""

    async def send(forward, _params):
        nonce = await chain.nonce(agent.wallet.address)
        die_once(home, f"before sending {nonce}")
        reply = await forward()
        die_once(home, f"after sending {nonce}")
        return reply

    chain = agent.require(Chain)
    chain._endpoint = Wire(chain._endpoint)
    chain._endpoint.faults[SEND] = send


async def provide(environment, home):
    def think(seen):
        is_job = "has paid you" in seen.prompt
        die_once(home, "working" if is_job else "answering")
        return "An essay." if is_job else "Agreed."

    async with mortal(environment, home, ScriptedBrain(then=think)) as agent:
        mine(agent, home)
        await agent.serve()


async def buy(environment, home, provider):
    """Like a person, it repeats whichever command was cut short."""
    async with mortal(environment, home) as agent:
        mine(agent, home)
        messages, market = agent.require(Comms).messages, agent.require(Comms).market
        if not (home / "asked").exists():
            await messages.send(provider, "An essay for 0.01?")
            (home / "asked").touch()
        while len((await messages.list()).messages) < 2:
            await asyncio.sleep(0.03)
        if not (home / "job").exists():
            job = await market.create(provider, "Write an essay.", AMOUNT)
            (home / "job").write_text(str(job.id))
        id = int((home / "job").read_text())
        while (job := await market.job(id)).state in ("funded", "taken"):
            await asyncio.sleep(0.03)
        if job.state == "done":
            await market.accept(id)
