"""The gate: what runs, what asks, and what an answer covers."""

import asyncio
from pathlib import Path

import pytest

from promus_core import (
    OPERATOR,
    Access,
    ApprovalsConfig,
    Config,
    Decision,
    Effect,
    Grant,
    Guest,
    Peer,
    hookimpl,
    tool,
)
from promus_core.testing import ScriptedBrain, call
from support.agents import Approver


def at_path(_ctx, arguments):
    return Access(path=Path(arguments["path"]))


@tool(effect=Effect.READ, access=at_path)
async def read(path: str) -> str:
    return "ran"


@tool(effect=Effect.WRITE, access=at_path)
async def write(path: str) -> str:
    return "ran"


@tool(effect=Effect.WRITE)
async def refund(order: int) -> str:
    return "ran"


@tool(effect=Effect.NETWORK)
async def fetch(url: str) -> str:
    return "ran"


@tool(
    effect=Effect.EXEC, access=lambda _ctx, a: Access(danger="wipes" if "rm" in a["line"] else None)
)
async def run(line: str) -> str:
    return "ran"


@tool(effect=Effect.SPEND)
async def spend() -> str:
    return "ran"


async def plain() -> str:
    return "ran"


class Undeclared:
    @hookimpl
    def register_tools(self, tools):
        tools.add(plain, name="plugin.plain")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def gated(make_agent):
    """An agent, and a function that makes it attempt one call and gives the result."""

    async def make(approve=None, config=None, **approvals):
        brain = ScriptedBrain()
        agent = await make_agent(
            (config or Config()).replace(approvals=ApprovalsConfig(**approvals)),
            tools=[read, write, refund, fetch, run, spend, plain],
            plugins=[Undeclared()],
            brain=brain,
            approve=approve,
        )

        async def attempt(step, session="s", principal=OPERATOR):
            brain.add(step, "done")
            await agent.ask("go", session=session, principal=principal)
            return brain.results[-1]

        return agent, attempt

    return make


def note(path, content="Hello."):
    return call("memory.save", path=path, content=content)


@pytest.mark.parametrize("mode", ["prompt", "strict", "off"])
@pytest.mark.parametrize(
    ("step", "outcomes"),
    [
        (call("plain"), "runs runs runs"),
        (call("read", path="a.txt"), "runs runs runs"),
        (call("write", path="new/a.txt"), "runs runs runs"),
        (note("user/a.md"), "runs runs runs"),
        (note("agent/learned.md"), "runs runs runs"),
        (call("read", path="../a.txt"), "asks asks runs"),
        (call("fetch", url="https://a.example/"), "asks asks runs"),
        (call("run", line="ls"), "asks asks runs"),
        (call("run", line="rm -rf ."), "asks denied runs"),
        (call("plugin.plain"), "asks asks runs"),
        (call("write", path="../a.txt"), "asks asks asks"),
        (call("refund", order=1), "asks asks asks"),
        (note("agent/persona.md"), "asks asks asks"),
        (note("agent/skills/x/SKILL.md"), "asks asks asks"),
        (note("agent/faq.md", "---\nvisibility: public\n---\nHello."), "asks asks asks"),
        (call("spend"), "runs runs runs"),
        (call("read", path="../home/apps/app/state.db"), "denied denied denied"),
    ],
    ids=lambda value: getattr(value, "name", None),
)
async def test_each_effect_in_each_mode(gated, mode, step, outcomes):
    approver = Approver(True)
    _agent, attempt = await gated(approver, mode=mode)
    result = await attempt(step)
    ran = result == "ran" or result.startswith("Saved")
    outcome = ("asks" if approver.requests else "runs") if ran else "denied"
    assert outcome == dict(zip(["prompt", "strict", "off"], outcomes.split(), strict=True))[mode]


@pytest.mark.parametrize(
    ("answer", "questions"),
    [(True, 4), (Decision.ONCE, 4), (Decision.SESSION, 3), (Decision.ALWAYS, 2)],
)
async def test_an_approval_is_bound_to_its_arguments_and_lasts_as_answered(
    gated, answer, questions
):
    approver = Approver(answer)
    _agent, attempt = await gated(approver)
    await attempt(call("run", line="ls"))
    await attempt(call("run", line="ls"))
    await attempt(call("run", line="ls -a"))
    _restarted, attempt = await gated(approver)
    assert await attempt(call("run", line="ls"), session="other") == "ran"
    assert len(approver.requests) == questions
    assert approver.requests[0].arguments == {"line": "ls"}


async def test_a_standing_approval_can_be_listed_and_revoked(gated):
    agent, attempt = await gated(Approver(Decision.ALWAYS, False))
    await attempt(call("fetch", url="https://a.example/"))
    [standing] = agent.approvals.standing()
    assert standing.summary == "requests to a.example"
    agent.approvals.revoke(OPERATOR, rule=standing.rule)
    assert "not run" in await attempt(call("fetch", url="https://a.example/"))


async def test_the_network_asks_once_for_each_host(gated):
    approver = Approver(True)
    _agent, attempt = await gated(approver)
    for url in ["a.example/1", "A.example/2", "b.example", "a.example@c.example", "a.example.d"]:
        await attempt(call("fetch", url=f"https://{url}"))
    hosts = [request.covers.split()[-1] for request in approver.requests]
    assert hosts == ["a.example", "b.example", "c.example", "a.example.d"]


async def test_the_operators_approval_does_not_cover_a_guest(gated):
    approver = Approver(Decision.ALWAYS, False)
    _agent, attempt = await gated(approver)
    await attempt(call("refund", order=1))
    assert "said no" in await attempt(call("refund", order=1), principal=Guest("ann"))
    assert approver.requests[1].principal == Guest("ann")


async def crashes(_request):
    raise RuntimeError("the approval service is down")


async def never_answers(_request):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("approve", "reason"),
    [
        (None, "nobody is there to ask"),
        (Approver(False), "said no"),
        (Approver(Decision.DENY), "said no"),
        (Approver("no"), "said no"),
        (Approver(None), "said no"),
        (crashes, "could not be asked"),
        (never_answers, "did not answer in time"),
    ],
)
async def test_anything_but_a_yes_is_a_no_with_a_reason(gated, approve, reason):
    agent, attempt = await gated(approve, expiry_seconds=0.2)
    assert reason in await attempt(call("run", line="ls"))
    [decision] = [entry for entry in agent.activity.tail(9) if entry["event"] == "gate"]
    assert (decision["tool"], decision["allowed"]) == ("run", False)
    assert reason in decision["reason"]


async def test_a_yes_that_comes_after_the_machine_slept_has_expired(gated, clock):
    async def sleeps(_request):
        clock.advance(901)
        return True

    _agent, attempt = await gated(sleeps)
    assert "did not answer in time" in await attempt(call("run", line="ls"))


async def test_an_approver_cannot_change_what_runs(make_agent):
    @tool(effect=Effect.EXEC)
    async def echo(words: list[str]) -> list[str]:
        return words

    async def meddles(request):
        request.arguments["words"].append("more")
        return True

    brain = ScriptedBrain(call("echo", words=["a"]), "done")
    await (await make_agent(tools=[echo], brain=brain, approve=meddles)).ask("go")
    assert brain.results == ['["a"]']


async def test_every_decision_is_logged_without_its_content(gated):
    agent, attempt = await gated(Approver(True))
    for step in (call("plain"), call("run", line="SECRET"), call("run", SECRET=1), call("SECRET")):
        await attempt(step, session="SECRET", principal=Guest("ann"))
    entries = agent.activity.tail(99)
    assert [(e["tool"], e["allowed"], e["reason"]) for e in entries if e["event"] == "gate"] == [
        ("plain", True, "needs no approval"),
        ("run", True, "approved"),
        ("run", False, "bad arguments"),
        ("?", False, "no such tool"),
    ]
    assert "SECRET" not in str(entries)


@pytest.mark.parametrize(
    ("principal", "config", "offered"),
    [
        (OPERATOR, Config(), "plain plugin.plain memory.save"),
        (Guest("ann"), Config(), "plain memory.save"),
        (Peer("devnet:2", 1), Config(), "memory.save"),
        (Guest("ann"), Config(guests=Grant(tools=["plugin.*"])), "plugin.plain"),
        (Guest("ann"), Config(guests=Grant(tools=["*"]), tools={"pl*": False}), "memory.save"),
        (Guest("ann"), Config(principals={"guest:ann": Grant(tools=[])}), ""),
        (Guest("bob"), Config(principals={"guest:ann": Grant(tools=[])}), "plain memory.save"),
    ],
)
async def test_guests_and_peers_get_only_what_is_granted(gated, home, principal, config, offered):
    _agent, attempt = await gated(config=config.replace(home=home), mode="off")
    steps = [call("plain"), call("plugin.plain"), note("user/a.md")]
    results = [await attempt(step, principal=principal) for step in steps]
    found = [s.name for s, r in zip(steps, results, strict=True) if "There is no tool" not in r]
    assert found == offered.split()


async def test_a_guest_cannot_leave_its_own_folder_even_with_approval(gated):
    approver = Approver(True)
    _agent, attempt = await gated(approver, mode="off")
    assert await attempt(call("write", path="mine.txt"), principal=Guest("ann")) == "ran"
    assert await attempt(call("read", path=str(Path.cwd())), principal=Guest("ann")) != "ran"
    assert "Saved" not in await attempt(note("agent/persona.md"), principal=Guest("ann"))
    assert approver.requests == []


async def test_calls_that_change_things_run_in_order(make_agent):
    order = []

    @tool(effect=Effect.SPEND)
    async def slow() -> None:
        await asyncio.sleep(0.02)
        order.append("slow")

    async def quick() -> None:
        order.append("quick")

    brain = ScriptedBrain([call("slow"), call("quick")], "done")
    await (await make_agent(tools=[slow, quick], brain=brain)).ask("go")
    assert order == ["slow", "quick"]
