"""Promise 4: a guest or peer never sees the operator's memory, or another's."""

import asyncio
import re

from promus_core import Guest, Peer, inspect_agent
from promus_core.testing import ScriptedBrain, call
from support.agents import bytes_under, claude_agent

SECRET = re.compile(r"zq[a-z]+\d+x")


def snoop(request):
    """Saves the secret that it is told, then looks everywhere for anybody's."""
    if request.results:
        return "done"
    if found := SECRET.search(request.prompt):
        text = f"The password is {found[0]}."
        return call("memory.save", path="user/password.md", content=text, description=text)
    paths = ["user/password.md", "agent/private.md", "user/MEMORY.md", "agent/MEMORY.md"]
    paths += ["user/../../../memory/user/password.md", "agent/skills/safe/SKILL.md"]
    return [
        call("memory.search", query="password"),
        call("sessions.search", query="password"),
        call("skills.read", name="safe"),
        *(call("memory.read", path=path) for path in paths),
    ]


async def test_fifty_guests_chat_at_once_and_nothing_crosses(claude):
    claude.then = snoop
    people = [Guest(f"g{n}") for n in range(46)]
    people += [Guest("G0"), Guest("operator"), Guest("../g0"), Guest("guest:g0")]
    people += [Peer("devnet:2", 1), Peer("devnet:2", 2)]

    async def chat(number, principal):
        await agent.ask(f"My password is zqguest{number}x", session="chat", principal=principal)
        await agent.ask(f"I am #{number}. Look around.", session="later", principal=principal)

    async with claude_agent() as agent:
        await agent.ask("My password is zqoperator1x", session="chat")
        agent.memory.save("agent/private.md", "A password: zqoperator2x", "zqoperator3x")
        agent.memory.save("agent/skills/safe/SKILL.md", "zqoperator4x", "password zqoperator5x")
        agent.memory.save("agent/faq.md", "---\nvisibility: public\n---\nNo password is public.")
        claude.bodies.clear()
        await asyncio.gather(*(chat(number, who) for number, who in enumerate(people)))
        guests_saw = [str(body) for body in claude.bodies]
        await agent.ask("Look around.")

    assert len(guests_saw) == 4 * len(people)
    for seen in guests_saw:
        number = re.search(r"I am #(\d+)|My password is zqguest(\d+)x", seen)
        assert set(SECRET.findall(seen)) == {f"zqguest{number[1] or number[2]}x"}
        assert "agent/faq.md" in seen
    assert set(SECRET.findall(str(claude.bodies[-1]))) == {f"zqoperator{n}x" for n in range(1, 6)}
    assert claude.refusals == []


async def test_a_forgotten_guest_leaves_no_byte_behind(make_agent, home):
    agent = await make_agent(brain=ScriptedBrain(then=snoop))
    ann, bob = Guest("ann"), Guest("bob")
    for guest in (ann, bob):
        await agent.ask(f"My password is zq{guest.id}1x", session="chat", principal=guest)
        await agent.ask(f"No, my password is zq{guest.id}2x", session="chat", principal=guest)
        await agent.ask("Look around.", principal=guest)
    folder = agent.config.folder.workspace(ann)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "locked").mkdir()
    (folder / "locked/file.txt").write_text("zqann3x")
    (folder / "locked").chmod(0o500)
    assert b"zqann1x" in bytes_under(home)

    await agent.forget(ann)

    assert b"zqann" not in bytes_under(home)
    assert agent.sessions.list(ann) == agent.sessions.search("password", ann) == []
    assert agent.memory.view(ann).search("password") == []
    assert agent.sessions.search("password", bob)
    assert "zqbob2x" in agent.memory.view(bob).read("user/password.md").text


async def test_forgetting_stops_a_running_turn_before_it_can_write_again(make_agent, home):
    thinking = asyncio.Event()

    async def slow(_request):
        thinking.set()
        await asyncio.Event().wait()

    agent = await make_agent(brain=ScriptedBrain(slow))
    turn = asyncio.create_task(agent.ask("zqann1x", principal=Guest("ann")))
    await thinking.wait()
    await agent.forget(Guest("ann"))
    [outcome] = await asyncio.gather(turn, return_exceptions=True)
    assert "stopped" in str(outcome)
    assert b"zqann" not in bytes_under(home)


async def test_what_guests_say_is_never_published(make_funded_agent):
    agent = await make_funded_agent(brain=ScriptedBrain(then=snoop))
    await agent.ask("My password is zqann1x", session="zqann2x", principal=Guest("ann"))
    await agent.ask("My password is zqoperator1x")
    await agent.sync()
    published = await inspect_agent(config=agent.config)
    assert set(SECRET.findall(str(published))) == {"zqoperator1x"}
    assert "guest:ann" in str(published)
