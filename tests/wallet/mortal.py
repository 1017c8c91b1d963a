"""A wallet that can die at any step, and processes that really do."""

import asyncio
import os
import signal
from contextlib import AsyncExitStack, closing

from promus_core import Config, Runtime
from promus_core.activity import ActivityLog
from promus_core.approvals import Approvals
from promus_core.chain import Chain
from promus_core.config import WalletConfig
from promus_core.identity import wallet_key
from promus_core.ledger import Ledger
from promus_core.notices import Notices
from promus_core.pause import Pause
from promus_core.state import State
from promus_core.testing import ScriptedBrain, call
from promus_core.wallet import Oversight, Refused, Wallet
from wallet.faults import SEND, Wire


class Killed(BaseException):
    pass


class Fuse:
    """Once it has blown, every later step fails too, so no clean-up can write or send."""

    def __init__(self):
        self.steps_left = None

    def step(self):
        if self.steps_left is not None:
            self.steps_left -= 1
            if self.steps_left < 0:
                raise Killed


class _State(State):
    fuse = Fuse()

    def execute(self, sql, parameters=()):
        if not sql.startswith(("SELECT", "PRAGMA")):
            self.fuse.step()
        return super().execute(sql, parameters)


class _Wire(Wire):
    async def request(self, method, params):
        self.fuse.step()
        reply = await super().request(method, params)
        self.fuse.step()
        return reply


class Life(AsyncExitStack):
    """One process's wallet. A step is a write, a commit, or either side of an RPC call."""

    def __init__(self, config, chain, clock, timeout=0.02, approve=None):
        super().__init__()
        config = config.replace(wallet=WalletConfig(receipt_timeout_seconds=timeout))
        state = self.enter_context(closing(_State(config.folder.state_file)))
        log = self.enter_context(closing(ActivityLog(config.folder.activity, state.host_id, clock)))
        self.wire = _Wire(chain._endpoint)
        self.fuse = state.fuse = self.wire.fuse = Fuse()
        self.ledger, self.pause = Ledger(state, clock), Pause(state, log)
        approvals = Approvals(state, log, clock, approve, 1)
        oversight = Oversight(self.ledger, approvals, self.pause, Notices(state, clock), list)
        own = Chain(chain.network, self.wire, retry_pauses=())
        self.wallet = Wallet(wallet_key(config), own, state, config, clock, oversight)


async def race(environment, payee, amount, count, gate):
    os.environ.update(environment)
    async with Runtime(Config.load(), auto_sync=False) as agent:
        await agent.wallet.balance()
        gate.wait()
        payments = (agent.wallet.pay(payee, amount) for _ in range(count))
        for outcome in await asyncio.gather(*payments, return_exceptions=True):
            if isinstance(outcome, BaseException) and not isinstance(outcome, Refused):
                raise outcome


async def die_after_broadcast(environment, payee):
    async def die(forward, _params):
        await forward()
        os.kill(os.getpid(), signal.SIGKILL)

    os.environ.update(environment)
    brain = ScriptedBrain(call("chain.send", to=payee, amount="0.001"))
    async with Runtime(Config.load(), brain=brain, plugins=["onchain"], auto_sync=False) as agent:
        chain = agent.require(Chain)
        chain._endpoint = Wire(chain._endpoint)
        chain._endpoint.faults[SEND] = die
        await agent.ask("Pay the rent.", session="rent")
