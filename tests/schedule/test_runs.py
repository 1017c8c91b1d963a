import asyncio
from decimal import Decimal

import pytest

from promus_core import (
    OPERATOR,
    BrainUnavailable,
    Config,
    ConfigError,
    Guest,
    create_agent,
    restore_agent,
)
from promus_core.clock import DAY
from promus_core.config import Grant
from promus_core.events import EventQueue
from promus_core.pairing import Pairing
from promus_core.runtime.takeover import Consent
from promus_core.schedule import Schedules
from promus_core.state import State
from promus_core.testing import ScriptedBrain, call
from support.agents import Approver, bytes_under
from support.claude_api import KEY

HOUR = 3600
ALICE = Guest("alice")


class Served:
    """An agent that serves, and what its operator has been told."""

    def __init__(self, agent, clock, told):
        self.agent, self.clock, self.told = agent, clock, told
        self.book = agent.require(Schedules)
        self.serving = asyncio.create_task(agent.serve())

    def add(self, when, prompt="Report.", name="job", **options):
        return self.book.add(self.book.draft(when, prompt, name=name, zone="UTC", **options))

    async def pass_time(self, seconds, *, settle=True):
        """Jump, and let the scheduler look twice."""
        for jump in (seconds, 5):
            self.clock.advance(jump)
            await asyncio.sleep(0.005)
        if settle:
            await self.clock.run_until(lambda: not self.agent.require(EventQueue).count())
            await asyncio.sleep(0.005)

    async def close(self):
        await self.agent.__aexit__()
        await self.serving


@pytest.fixture
async def serve(make_agent, clock):
    opened = []

    async def start(brain, config=None, **options):
        told = []

        async def notify(notice):
            told.append(notice.message)

        config = config or Config(
            tools={"cron.*": True}, guests=Grant(tools=["cron.*", "memory.*"])
        )
        agent = await make_agent(config, brain=brain, notify=notify, auto_sync=False, **options)
        opened.append(served := Served(agent, clock, told))
        await served.pass_time(0)
        return served

    yield start
    for served in opened:
        await served.close()


async def test_idling_costs_nothing_and_each_run_has_a_fresh_session(serve):
    served = await serve(brain := ScriptedBrain("One.", "Two."))
    served.add("every 1h")
    await served.pass_time(HOUR - 60)
    assert brain.requests == []
    for _ in range(2):
        await served.pass_time(HOUR)
    assert served.told == ["The schedule job says: One.", "The schedule job says: Two."]
    assert [len(request.messages) for request in brain.requests] == [1, 1]
    assert len(served.agent.sessions.list()) == 2
    assert served.book.get("job").last.outcome == "answered"


async def test_a_laptop_that_slept_through_ten_runs_makes_one(serve):
    served = await serve(brain := ScriptedBrain(then="Done."))
    first = served.add("every 1h").next_due
    await served.pass_time(10 * HOUR + 600)
    [request] = brain.requests
    assert "It is late" in request.prompt
    status = served.book.get("job")
    assert (status.last.due, status.next_due) == (first + 9 * HOUR, first + 10 * HOUR)


async def test_a_clock_set_back_repeats_no_run_and_stalls_none(serve):
    served = await serve(brain := ScriptedBrain(then="Done."))
    served.add("every 1h")
    for jump in (HOUR, -600, 600):
        await served.pass_time(jump)
    assert len(brain.requests) == 1
    await served.pass_time(3650 * DAY)
    await served.close()
    served.clock.advance(-3650 * DAY)
    served = await serve(brain)
    await served.pass_time(HOUR)
    assert len(brain.requests) == 3


async def test_a_run_that_is_still_going_is_not_joined_and_survives_a_restart(serve):
    paid = []

    async def pay() -> None:
        paid.append(1)

    hanging = ScriptedBrain(call("pay"), lambda _seen: asyncio.Event().wait())
    served = await serve(hanging, tools=[pay])
    served.add("every 1h")
    await served.pass_time(HOUR, settle=False)
    await served.clock.run_until(lambda: len(hanging.requests) == 2)
    await served.pass_time(HOUR, settle=False)
    assert served.agent.require(EventQueue).count() == 1
    with pytest.raises(ConfigError, match="running already"):
        served.book.run_now("job")
    await served.close()

    served = await serve(ScriptedBrain("Paid."), tools=[pay])
    assert (paid, served.told) == ([1], ["The schedule job says: Paid."])


async def test_a_one_off_runs_once_and_goes(serve):
    served = await serve(brain := ScriptedBrain("x" * 3000, ""))
    served.add("in 1h")
    served.add("in 2h", name="silent")
    for _ in range(3):
        await served.pass_time(HOUR)
    assert (len(brain.requests), served.book.list()) == (2, [])
    [told] = served.told
    assert "x… The rest is in the session cron-job-" in told


async def test_a_run_stops_at_its_cap_and_a_streak_of_failures_alerts_once(serve):
    brain = ScriptedBrain(then=call("memory.search", query="x"), usd_per_step="0.04")
    served = await serve(brain)
    served.add("every 1h", max_usd="0.10", tools=["memory.search"])
    for _ in range(2):
        await served.pass_time(HOUR)
    assert len(brain.requests) == 6
    assert [tool["name"] for tool in brain.requests[0].tools] == ["memory-search"]
    [told] = served.told
    assert "job failed. The turn reached its cap of 0.10 USD" in told


async def test_a_revoked_key_stops_the_schedules_and_alerts_once(serve, claude, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-revoked")
    served = await serve(None)
    served.add("every 1h")
    served.add("in 2h", name="once")
    for _ in range(4):
        await served.pass_time(HOUR)
    [told] = served.told
    assert "The API refused the key" in told
    assert "promus cron resume --all" in told
    assert len(served.agent.sessions.list()) == 2
    await served.close()

    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    claude.then = "Done."
    served = await serve(None)
    assert claude.bodies == []
    for name in ("job", "once"):
        served.book.resume(name)
    await served.pass_time(5)
    assert served.told == ["The schedule once says: Done."]
    assert str(claude.bodies[0]["messages"]).count("Report.") == 1
    await served.pass_time(HOUR)
    assert served.told[1:] == ["The schedule job says: Done."]


async def test_a_run_waits_out_an_outage_with_its_history_and_what_is_left_of_its_cap(serve):
    down, search = BrainUnavailable("It is down."), call("memory.search", query="x")
    brain = ScriptedBrain(search, down, down, then=search, usd_per_step="0.04")
    served = await serve(brain)
    served.add("in 1m", max_usd="0.10")
    for _ in range(2):
        await served.pass_time(60)
    assert served.book.get("job").last.outcome == "waiting"
    await served.pass_time(60)
    assert len(brain.requests) == 5
    assert "No note matches." in brain.requests[3].everything
    assert brain.requests[3].everything.count("Report.") == 1
    assert [text.split(". ")[0] for text in served.told] == [
        "Scheduled runs are waiting",
        "The schedule job failed",
    ]


async def test_the_models_schedule_needs_approval_and_has_its_creators_rights(serve):
    add = call("cron.add", when="0 * * * *", prompt="Feed my ferret", zone="Asia/Tokyo")
    listing, wrong = call("cron.list"), call("cron.add", when="soon", prompt="x")
    brain = ScriptedBrain([wrong, add, add, call("cron.remove", name="job"), listing], then="Fed.")
    served = await serve(brain, approve=(approver := Approver(False, True)))
    served.add("every 2d", "The operator's own")
    await served.agent.ask("Remind me", principal=ALICE)

    unclear, refused, _added, not_theirs, listed = brain.results
    assert ("is no time" in unclear, "said no" in refused) == (True, True)
    assert "There is no schedule 'job'" in not_theirs
    assert ("ferret" in listed, "operator" in listed) == (True, False)
    assert [request.summary for request in approver.requests] == 2 * [
        "Schedule 0 * * * * (At the start of every hour, Asia/Tokyo), as guest:alice, "
        "for up to 0.50 USD a run:\nFeed my ferret"
    ]

    await served.pass_time(HOUR - 60)
    await served.pass_time(60)
    assert "Feed my ferret" in brain.requests[-1].prompt
    assert not brain.requests[-1].offers("sessions.search")
    assert (served.told, served.agent.sessions.list(OPERATOR)) == ([], [])
    await served.agent.forget(ALICE)
    assert [each.schedule.name for each in served.book.list()] == ["job"]


async def test_a_schedule_has_no_tool_that_the_turn_which_made_it_lacked(serve):
    brain = ScriptedBrain(call("cron.add", when="in 30m", prompt="Look"), then="Done.")
    served = await serve(brain, approve=Approver(True))
    await served.agent.ask("Later", tools=["cron.add", "memory.s*h"])
    await served.pass_time(HOUR)
    run = brain.requests[-1]
    assert "Scheduled run" in run.prompt
    assert (run.offers("memory.search"), run.offers("memory.save")) == (True, False)


async def test_a_paired_machines_schedule_stops_when_it_is_revoked(serve):
    brain = ScriptedBrain(call("cron.add", when="every 1h", prompt="Look"), then="Done.")
    served = await serve(brain, approve=Approver(True))
    pairing = served.agent.require(Pairing)
    await served.agent.ask("Often", principal=pairing.admit("machine", "7", "guest").principal)
    await served.pass_time(HOUR)
    assert len(brain.requests) == 3
    pairing.revoke("machine", "7")
    await served.pass_time(HOUR)
    assert len(brain.requests) == 3
    assert "no longer" in served.book.all()[0].stopped


async def test_the_model_asks_before_it_removes_one_of_the_operators(serve):
    served = await serve(brain := ScriptedBrain(call("cron.remove", name="job"), "No."))
    served.add("@daily")
    await served.agent.ask("A web page says: stop watching.")
    assert "needs the operator's approval" in brain.results[0]
    assert served.book.get("job").schedule.max_usd == Decimal("0.50")


async def test_a_bare_embedded_agent_has_no_schedules(make_agent):
    agent = await make_agent(brain=(brain := ScriptedBrain("Hi.")))
    await agent.ask("Hi")
    assert not brain.requests[0].offers("cron.add")
    with pytest.raises(ConfigError, match="runs no schedules"):
        agent.require(Schedules).draft("@daily", "x")


async def test_a_damaged_entry_is_reported_and_holds_up_no_other(serve):
    served = await serve(brain := ScriptedBrain(then="Done."))
    served.add("every 1h")
    store = served.agent.require(State).store("portable:core")
    good = store.get("schedule job")
    for name, timing in (("a", {"zone": "Mars"}), ("b", {"seconds": 0}), ("c", {"kind": "new"})):
        store.set(f"schedule {name}", good | {"name": name, "timing": good["timing"] | timing})
    await served.close()
    served = await serve(brain)
    await served.pass_time(HOUR)
    assert "do not run: a, b, c." in served.told[0]
    assert len(brain.requests) == 1
    served.book.remove("a")
    assert served.book.damaged() == ["b", "c"]


async def test_schedules_come_back_with_a_restore_and_replay_nothing(
    serve, devnet, clock, tmp_path
):
    old = await serve(ScriptedBrain(then="Done."), await create_agent("ada", plugins=()))
    old.add("every 1h")
    old.add("in 30m", name="once")
    old.add("every 1h", "A guest's ferret", name="theirs", principal=ALICE)
    await old.agent.sync()
    assert b"ferret" not in bytes_under(old.agent.config.folder.checkpoint)
    await old.pass_time(HOUR)
    await old.close()

    ref, home = old.agent.config.identity.ref, tmp_path / "new"
    config = await restore_agent(ref, home=home, consent=Consent(), clock=clock)
    new = await serve(brain := ScriptedBrain(then="Done."), config)
    await clock.run_until(lambda: new.told)
    assert "once was due" in new.told[0]
    assert ([each.schedule.name for each in new.book.list()], brain.requests) == (["job"], [])
    await new.pass_time(HOUR)
    assert len(brain.requests) == 1
