"""What the checkpoint holds, and what it costs."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import attrs
import pytest

from promus_core import OPERATOR, Chain, Config, Guest, IdentityError, Runtime
from promus_core.checkpoint import Keeper, News, Portable, read_checkpoint
from promus_core.clock import DAY, Clock
from promus_core.events import EventQueue, Terms
from promus_core.ledger import Kind, Ledger, Outcome, Record
from promus_core.state import State
from support.hosts import PAYEE, mint

VECTOR = Path(__file__).with_name("vectors") / "checkpoint"
VECTOR_HOST, VECTOR_TIME = "0123456789abcdef" * 2, 1_800_000_000.0


def payment(at, nonce=0, **changes):
    record = Record(
        intent=os.urandom(16).hex(),
        at=at,
        kind=Kind.PAYMENT,
        summary=f"Pay 1 wei to {PAYEE}",
        outcome=Outcome.CONFIRMED,
        account="0x" + "44" * 20,
        principal="operator",
        nonce=nonce,
        tx="0x" + os.urandom(32).hex(),
        amount=1,
        allowance="* ETH",
    )
    return attrs.evolve(record, **changes)


class Host:
    def __init__(self, name, clock):
        self.folder = Config(name=name, embedded=False).folder
        self.state = State(self.folder.state_file)
        self.keeper = Keeper(self.folder, self.state, clock)
        self.ledger = Ledger(self.state, clock)

    def receive(self, checkpoints, host):
        shutil.copytree(checkpoints, self.folder.checkpoint, dirs_exist_ok=True)
        self.keeper.take_in_logs()
        self.keeper.adopt(read_checkpoint(self.folder, host))

    def take_from(self, other):
        other.keeper.write()
        self.receive(other.folder.checkpoint, other.state.host_id)


@pytest.fixture
def hosts(clock):
    both = Host("a", clock), Host("b", clock)
    yield both
    for host in both:
        host.state.close()


def files_under(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_the_fixed_vector_is_written_and_read(hosts, clock, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: VECTOR_TIME)
    writer, reader = hosts
    writer.state.store("host").set("id", VECTOR_HOST)
    writer.state.store("portable:cron").set("backup", {"every": "day"})
    writer.state.store("plugin:cron").set("stays", "here")
    writer.state.store("cursors").set("feed.news", 7)
    writer.state.store("pause").set("on", True)
    EventQueue(writer.state, clock).put(
        "feed.news", "item-7", (OPERATOR, "s"), "text", None, Terms()
    )
    writer.ledger.transactions.put(payment(VECTOR_TIME, intent="job 1", tx="0x" + "55" * 32))
    writer.ledger.add_model_cost(OPERATOR, "s", plugin=None, model="m", tokens=9, usd=Decimal(1))
    writer.keeper.write(settings='plugins = ["comms"]\n')
    assert files_under(writer.folder.checkpoint) == files_under(VECTOR)

    reader.receive(VECTOR, VECTOR_HOST)
    assert reader.ledger.lines() == writer.ledger.lines()
    for store in ("portable:cron", "cursors", "pause"):
        assert reader.state.store(store).items() == writer.state.store(store).items()
    assert not EventQueue(reader.state, clock).put(
        "feed.news", "item-7", (OPERATOR, "s"), "", 0, Terms()
    )


def test_edits_and_deletions_on_both_hosts_survive_a_move_and_a_move_back(hosts):
    a, b = hosts
    here, there = (host.state.store("portable:cron") for host in hosts)
    for key in ("kept", "deleted on a", "deleted on b", "changed on both"):
        here.set(key, 0)
    b.take_from(a)
    here.delete("deleted on a")
    here.set("changed on both", "a")
    there.delete("deleted on b")
    there.set("changed on both", "b")
    there.set("new on b", None)
    b.take_from(a)
    assert there.items() == {"kept": 0, "changed on both": "a", "new on b": None}
    here.set("new on a", 1)
    a.take_from(b)
    assert here.items() == there.items() | {"new on a": 1}


def test_deleted_keys_do_not_pile_up():
    portable = Portable().updated(dict.fromkeys(map(str, range(3000)))).updated({"live": 1})
    assert len(portable.versions) == 1001


def test_a_payment_that_settles_days_later_is_carried_and_counted_once(hosts, clock):
    a, b = hosts
    pending = payment(clock.now(), outcome=Outcome.PENDING)
    a.ledger.transactions.put(pending)
    for _day in range(3):
        b.take_from(a)
        clock.advance(DAY)
    a.ledger.transactions.put(attrs.evolve(pending, outcome=Outcome.CONFIRMED))
    b.take_from(a)
    assert b.ledger.transactions.find(pending.intent).outcome is Outcome.CONFIRMED
    assert b.ledger.transactions.spent("* ETH", 0) == 1
    b.keeper.write()
    assert not (b.folder.checkpoint / b.state.host_id / "ledger").exists()


def test_a_guests_costs_travel_without_the_sessions_name_and_count_once(hosts, clock):
    a, b = hosts

    def spend(host, tokens):
        cost = {"plugin": None, "model": "m", "tokens": tokens, "usd": Decimal(tokens)}
        host.ledger.add_model_cost(Guest("ann"), "my illness", **cost)

    spend(a, 5)
    a.ledger.transactions.put(payment(clock.now(), principal="guest:ann", session="my illness"))
    b.take_from(a)
    spend(b, 3)
    a.take_from(b)
    b.take_from(a)
    assert [host.ledger.model_spending_today(Guest("ann")).usd for host in hosts] == [8, 8]
    assert b"illness" not in b"".join(files_under(b.folder.checkpoint).values())


def test_forged_rows_add_nothing_to_an_allowance(hosts, clock):
    a, b = hosts
    for record in (payment(clock.now()), payment(clock.now(), amount=-(10**18))):
        a.ledger.transactions.put(record)
    a.keeper.write()
    [segment] = a.folder.checkpoint.glob("*/ledger/*")
    segment.write_bytes(
        b'not json\n[1,"a","b","c","d",-5,-5]\n' + b"[" * 10**5 + b"\n" + segment.read_bytes()
    )
    b.take_from(a)
    assert b.ledger.transactions.spent("* ETH", 0) == len(b.ledger.lines()) == 1


def test_seen_keys_leave_after_thirty_days_and_a_broken_config_replaces_nothing(hosts, clock):
    a, _ = hosts
    a.folder.config_file.write_text("plugins = []")
    EventQueue(a.state, clock).put("feed", "key", (OPERATOR, "s"), "text", None, Terms())
    assert (a.keeper.write(), a.keeper.write()) == (News.DUE, News.NONE)
    a.folder.config_file.write_text("plugins = [")
    clock.advance(32 * DAY)
    a.keeper.write()
    assert not list(a.folder.checkpoint.glob("*/seen/*"))
    assert read_checkpoint(a.folder, a.state.host_id).settings == "plugins = []"


async def test_no_sync_makes_the_next_one_necessary(on_devnet, tmp_path):
    config = await mint(tmp_path)
    async with Runtime(config, auto_sync=False) as agent:
        cursors, host = agent.require(State).store("cursors"), agent.require(State).host_id
        assert (await agent.sync()).tx is None
        cursors.set("inbox", 1)
        assert (await agent.sync()).tx
        cursors.set("inbox", 2)  # as a listener does on seeing the sync's own block
        assert (await agent.sync()).tx is None

        (config.folder.memory / "user/by-hand.md").write_text("One.")
        assert (await agent.sync()).changed == 1
        assert read_checkpoint(config.folder, host).state.cursors == {"inbox": 2}
        assert (await agent.sync()).tx is None
        config.folder.config_file.write_text(
            f"sandbox = 'auto'\n{config.folder.config_file.read_text()}"
        )
        assert (await agent.sync()).tx


async def test_a_file_that_can_never_sync_costs_one_fee(on_devnet, tmp_path):
    config = await mint(tmp_path)
    (config.folder.memory / "user/bell\a.md").write_text("Refused.")
    async with Runtime(config, auto_sync=False) as agent:
        for block in range(3):
            agent.require(State).store("cursors").set("inbox", block)
            with pytest.raises(IdentityError, match="Rename it"):
                await agent.sync()
        assert await agent.require(Chain).nonce(agent.wallet.address) == 1


async def test_with_a_long_ledger_one_note_still_uploads_at_most_32_kib(on_devnet, tmp_path):
    config, now = await mint(tmp_path), Clock().now()
    with closing(State(config.folder.state_file)) as state, state.transaction():
        ledger = Ledger(state, Clock())
        for number in range(3000):  # a third of them today
            ledger.transactions.put(payment(now - max(number - 1000, 0) * DAY / 10, number))
    async with Runtime(config, auto_sync=False) as agent:
        assert (await agent.sync()).bytes_uploaded > 64 * 1024
        for edit in range(3):
            agent.memory.save("user/note.md", f"Edit {edit}.")
            agent.require(Ledger).transactions.put(payment(Clock().now()))
            assert (await agent.sync()).bytes_uploaded <= 32 * 1024


async def test_a_turn_with_nothing_to_sync_loads_no_chain_library(on_devnet, tmp_path):
    config = await mint(tmp_path)
    script = """
import asyncio, sys
from promus_core import Config, Runtime
from promus_core.testing import ScriptedBrain
async def main():
    async with Runtime(Config.load(home=sys.argv[1]), brain=ScriptedBrain("ok")) as agent:
        await agent.ask("hi")
asyncio.run(main())
assert not {"web3", "eth_account", "ecies", "Crypto"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, config.home], check=True)
