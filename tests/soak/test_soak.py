"""The real gateway, while the model, Kubo, the RPC and Telegram fail in turn and it is killed.

Each round is one outage and one `kill -9`. The suite runs four short ones. The full soak is:

    SOAK_KILLS=10 SOAK_OUTAGE_SECONDS=20 pytest -s tests/soak
"""

import asyncio
import itertools
import os
import re
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from promus_core import Runtime, create_agent, restore_agent
from promus_core.chain import ETHER
from promus_core.events import EventQueue
from promus_core.gateway import GatewayFolder, gateway_status
from promus_core.pairing import Pairing
from promus_core.runtime.takeover import Consent
from promus_core.schedule import Schedules
from promus_core.testing import call
from soak.rig import Gateway, proxy_to
from support.bot_api import SECRET, TOKEN, running_bot_api
from support.chains import rpc

KILLS = int(os.environ.get("SOAK_KILLS", 4))
OUTAGE_SECONDS = float(os.environ.get("SOAK_OUTAGE_SECONDS", 0.3))
PATIENCE_SECONDS = 60 + 15 * OUTAGE_SECONDS

OPERATOR, GUEST = 1, 2
PAYMENT = ETHER // 1_000_000
SERVICES = ("rpc", "model", "kubo", "telegram")
# Each kill comes when a service has acted, and the gateway has yet to hear of it. None stands
# for a kill, and a start, in the middle of the outage.
MOMENTS = (
    ("rpc", b"eth_sendRawTransaction"),
    ("telegram", b"update_id"),
    ("kubo", b"block/put"),
    ("telegram", b"sendMessage"),
    None,
    None,
    None,
    None,
    ("model", b"confirmed in"),
    ("rpc", b'"status":"0x1"'),
)


class Correspondence:
    """Numbered requests, and a model that tries again unless it is told that a call worked."""

    def __init__(self, telegram):
        self.asked = {}
        self._telegram = telegram
        self._numbers = itertools.count(1)
        self._salt = os.urandom(16).hex()

    def payee(self, number):
        return f"0x{self._salt}{number:08x}"

    def request(self, kind):
        self.asked[number := next(self._numbers)] = kind
        return f"{kind} {number}"

    def write_some(self):
        for user, kind in ((OPERATOR, "pay"), (OPERATOR, "note"), (GUEST, "chat")):
            self._telegram.write(user, self.request(kind))

    def answer(self, seen):
        """It acts on each request that it is given, also on one that it has had before."""
        *_, kind, number, since = re.split(r"(pay|note|chat) (\d+)'", str(seen.messages))
        if kind == "chat" or re.search("confirmed in|may still be|Saved", since):
            return f"Answer {number}."
        if kind == "pay":
            return call("chain.send", to=self.payee(int(number)), amount="0.000001")
        return call("memory.save", path=f"user/{number}.md", content=f"Note {number}")

    def answers(self):
        texts = self._telegram.texts(OPERATOR) + self._telegram.texts(GUEST)
        found = (re.fullmatch(r"Answer (\d+)\.", text) for text in texts)
        return Counter(int(match[1]) for match in found if match)

    def unanswered(self):
        return {number: self.asked[number] for number in self.asked.keys() - self.answers().keys()}


async def until(condition, failure):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, failure()
        await asyncio.sleep(0.02)


@pytest.fixture
def rig(on_anvil, anvil, kubo, claude, monkeypatch):
    with ExitStack() as exits:
        telegram = exits.enter_context(running_bot_api())
        upstreams = (anvil, os.environ["ANTHROPIC_BASE_URL"], kubo.api_url, telegram.url)
        proxies = {
            service: exits.enter_context(proxy_to(url))
            for service, url in zip(SERVICES, upstreams, strict=True)
        }
        monkeypatch.setenv("PROMUS_RPC_URL", proxies["rpc"].url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", proxies["model"].url)
        monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "ipfs")
        monkeypatch.setenv("PROMUS_IPFS_API_URL", proxies["kubo"].url)
        monkeypatch.setenv("PROMUS_IPFS_GATEWAY", kubo.gateway_url)
        monkeypatch.setenv("TELEGRAM_BOT_TOKEN", TOKEN)
        with monkeypatch.context() as unattended:
            unattended.delenv("PROMUS_OPERATOR_KEY")
            gateway = exits.enter_context(closing(Gateway()))
        yield gateway, proxies, telegram


@pytest.mark.timeout(PATIENCE_SECONDS * (KILLS + 3))
async def test_every_message_is_answered_nothing_is_paid_twice_and_all_is_synced(
    rig, anvil, claude, tmp_path
):
    gateway, proxies, telegram = rig
    settings = {
        "plugin": {"telegram": {"api_url": proxies["telegram"].url, "pace_seconds": 0.02}},
        "allowances": [{"to": "*", "per_day": "0.001"}],
        "limits": {"unattended_usd_per_day": "1000"},
        "guests": {"unattended_usd_per_day": "1000"},
        "sync": {"delay_seconds": 1},
    }
    config = await create_agent(network="anvil", plugins=["onchain", "telegram"], settings=settings)
    post, log = Correspondence(telegram), GatewayFolder(config).log
    claude.then = post.answer

    def situation():
        return f"Unanswered: {post.unanswered()}\n{log.read_text()[-4000:]}"

    async def keep_writing(enough, every):
        """Bounded, so that a guest stays within their backlog."""
        for _ in range(4):
            post.write_some()
            later = time.monotonic() + every
            await until(lambda later=later: enough() or time.monotonic() > later, situation)
            if enough():
                return
        await until(enough, situation)

    def restart():
        assert gateway.exit_code() == -signal.SIGKILL
        gateway.start()

    async with Runtime(config, plugins=(), auto_sync=False) as agent:
        agent.require(Pairing).admit("telegram", str(OPERATOR), "operator")
        agent.require(Pairing).admit("telegram", str(GUEST), "guest")
        book, queue = agent.require(Schedules), agent.require(EventQueue)
        gateway.start()
        await until(lambda: telegram.calls, lambda: "The gateway did not start.")
        for _, service, moment in zip(
            range(KILLS), itertools.cycle(SERVICES), itertools.cycle(MOMENTS)
        ):
            book.add(book.draft("in 1s", post.request("pay"), max_usd="100"))
            proxy, faults = proxies[service], proxies[service].faults.total()
            proxy.is_down = True
            if moment is None:
                await asyncio.sleep(OUTAGE_SECONDS / 4)
                gateway.kill()
                restart()
            end = time.monotonic() + OUTAGE_SECONDS
            await keep_writing(
                lambda p=proxy, n=faults, end=end: p.faults.total() > n and time.monotonic() > end,
                every=max(OUTAGE_SECONDS / 4, 1),
            )
            proxy.is_down = False
            if moment is not None:
                sprung = proxies[moment[0]].trap(moment[1], gateway.kill)
                await keep_writing(sprung.is_set, every=5)
                restart()
            await until(lambda: "chat" not in post.unanswered().values(), situation)

        await until(lambda: not (post.unanswered() or queue.count()), situation)
        await until(lambda: gateway_status(config).healthy, lambda: gateway_status(config).problems)
        gateway.kill(signal.SIGTERM)
        assert gateway.exit_code() == 0
        status = await agent.status()

    for number, kind in post.asked.items():
        paid = int(rpc(anvil, "eth_getBalance", post.payee(number), "latest"), 16)
        assert paid == (PAYMENT if kind == "pay" else 0), f"{kind} {number}"
    assert (status.unsynced, status.log_unsynced, status.problems) == (0, False, ())
    restored = await restore_agent(
        config.identity.ref, home=tmp_path / "elsewhere", consent=Consent(take_over=False)
    )
    for number in (number for number, kind in post.asked.items() if kind == "note"):
        assert f"Note {number}" in (restored.folder.memory / f"user/{number}.md").read_text()
    assert (claude.refusals, SECRET in log.read_text()) == ([], False)

    # Telegram has no idempotency key, so a send whose answer is lost has to be made again.
    repeats = post.answers().total() - len(post.asked)
    assert repeats <= KILLS + proxies["telegram"].faults["lose the answer"]
    faults = {service: proxy.faults.total() for service, proxy in proxies.items()}
    print(f"\n{dict(Counter(post.asked.values()))}, {KILLS} kills, failed requests {faults}")
    print(f"Every request was answered, {repeats} of them twice.")
