"""Listeners, the durable queue, and notices."""

import asyncio
from contextlib import asynccontextmanager, suppress

from promus_core import OPERATOR, BrainError, BrainUnavailable, Guest, ToolContext, hookimpl
from promus_core.clock import DAY
from promus_core.testing import ScriptedBrain, call

ANN = Guest("ann")


class Mailbox:
    """A plugin and its listener. It submits `mail` from its cursor on, and keeps the replies."""

    name = "mail"

    def __init__(self, *mail):
        self.mail, self.replies, self.starts = list(mail), [], []
        self.crashes = self.lost_replies = 0

    @hookimpl
    def register_listeners(self, listeners):
        listeners.add(self)

    async def listen(self, ctx):
        self.starts.append(ctx.cursor)
        if self.crashes:
            self.crashes -= 1
            raise ConnectionError("no route")
        while True:
            for number, (principal, text) in list(enumerate(self.mail))[ctx.cursor or 0 :]:
                ctx.submit(text, principal=principal, key=text, reply_to=number, cursor=number + 1)
            await asyncio.sleep(0.005)

    async def reply(self, ctx, event, text):
        if self.lost_replies:
            self.lost_replies -= 1
            raise ConnectionError("no route")
        self.replies.append((event.reply_to, text))


class Inbox(list):
    async def __call__(self, notice):
        self.append(notice.message)


@asynccontextmanager
async def serving(agent):
    task = asyncio.create_task(agent.serve())
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def echo(request):
    return f"{request.prompt} ({len(request.messages)})"


async def test_messages_are_answered_once_and_in_order_for_each_sender(make_agent, clock):
    box = Mailbox((ANN, "a"), (Guest("bob"), "b"), (ANN, "a"), (ANN, "c"))
    agent = await make_agent(plugins=[box], brain=ScriptedBrain(then=echo))
    async with serving(agent):
        await clock.run_until(lambda: len(box.replies) == 3)
    box.mail.append((ANN, "d"))
    async with serving(await make_agent(plugins=[box], brain=ScriptedBrain(then=echo))):
        await clock.run_until(lambda: len(box.replies) == 4)
    assert sorted(box.replies) == [(0, "a (1)"), (1, "b (1)"), (3, "c (3)"), (4, "d (5)")]
    assert box.starts == [None, 4]


async def test_an_interrupted_turn_resumes_without_running_its_tool_again(make_agent, clock):
    runs = []

    async def order_pizza() -> None:
        runs.append(1)
        await asyncio.Event().wait()

    box, brain = Mailbox((ANN, "pizza")), ScriptedBrain(call("order_pizza"), "I will check.")
    async with serving(await make_agent(plugins=[box], tools=[order_pizza], brain=brain)):
        await clock.run_until(lambda: runs)
    async with serving(await make_agent(plugins=[box], tools=[order_pizza], brain=brain)):
        await clock.run_until(lambda: box.replies)
    assert (runs, box.replies) == ([1], [(0, "I will check.")])
    assert len(brain.requests[1].messages) == 3
    assert "outcome unknown" in brain.results[0]


async def test_an_undelivered_reply_survives_a_restart_without_a_second_turn(make_agent, clock):
    box, brain = Mailbox((ANN, "hi")), ScriptedBrain("hello")
    box.lost_replies = 3
    async with serving(await make_agent(plugins=[box], brain=brain)):
        await clock.run_until(lambda: box.lost_replies == 2)
    async with serving(await make_agent(plugins=[box], brain=brain)):
        await clock.run_until(lambda: box.replies, step=1)
    assert box.replies == [(0, "hello")]


async def test_an_outage_holds_messages_and_alerts_once(make_agent, clock):
    box, inbox = Mailbox((ANN, "hi")), Inbox()
    brain = ScriptedBrain(*[BrainUnavailable("The API refused the key.")] * 4, then=echo)
    agent = await make_agent(plugins=[box], brain=brain, notify=inbox)
    async with serving(agent):
        await clock.run_until(lambda: box.replies, step=5)
    assert box.replies == [(0, "hi (1)")]
    assert inbox == ["Incoming messages are waiting. The API refused the key."]
    assert (await agent.status()).notices == ()


async def test_a_message_that_cannot_be_answered_does_not_block_the_next(make_agent, clock):
    box = Mailbox((ANN, "bad"), (ANN, " "), (ANN, "good"), (OPERATOR, "bad too"))
    brain = ScriptedBrain(then=lambda seen: BrainError("Why.") if "bad" in seen.prompt else "fine")
    async with serving(await make_agent(plugins=[box], brain=brain)):
        await clock.run_until(lambda: len(box.replies) == 4)
    sorry = "Sorry, I could not answer that."
    assert sorted(box.replies) == [(0, sorry), (1, sorry), (2, "fine"), (3, "Why.")]


async def test_unattended_spending_is_capped_for_each_guest_and_for_the_agent(make_agent, clock):
    box, inbox = Mailbox((ANN, "a"), (ANN, "b")), Inbox()
    agent = await make_agent(
        plugins=[box], brain=ScriptedBrain(then="ok", usd_per_step=1), notify=inbox
    )
    async with serving(agent):
        await clock.run_until(lambda: len(box.replies) == 2)
        assert "today's limit" in box.replies[1][1]
        box.mail += [(OPERATOR, str(number)) for number in range(5)]
        await clock.run_until(lambda: inbox)
        assert (len(box.replies), "unattended_usd_per_day = 5" in inbox[0]) == (6, True)
        assert (await agent.ask("attended", principal=ANN)).text == "ok"
        clock.advance(DAY)
        await clock.run_until(lambda: len(box.replies) == 7)


async def test_a_pause_holds_unattended_turns_and_their_pending_calls(make_agent, clock):
    runs = []

    async def act() -> None:
        runs.append(1)

    def pause_then_act(_request):
        other_process.pause()
        return call("act")

    box, brain = Mailbox((ANN, "hi")), ScriptedBrain(pause_then_act, then="done")
    agent = await make_agent(plugins=[box], tools=[act], brain=brain)
    other_process = await make_agent()
    async with serving(agent):
        await clock.run_until(lambda: any(e["event"] == "turn" for e in agent.activity.tail(9)))
        assert (await agent.ask("attended")).text == "done"
        assert box.replies == []
        other_process.resume()
        await clock.run_until(lambda: box.replies, step=1)
    assert runs == []


async def test_a_crashed_listener_restarts_with_backoff_and_alerts_once(make_agent, clock):
    box, inbox, pauses = Mailbox((ANN, "hi")), Inbox(), []
    box.crashes, sleep = 4, clock.sleep

    async def recording_sleep(seconds):
        pauses.append(seconds)
        await sleep(seconds)

    clock.sleep = recording_sleep
    agent = await make_agent(plugins=[box], brain=ScriptedBrain("ok"), notify=inbox)
    async with serving(agent):
        await clock.run_until(lambda: box.replies, step=1)
        assert len((await agent.status()).notices) == 1
        clock.advance(60)
        await asyncio.sleep(0.02)
        assert (await agent.status()).notices == ()
    assert [pause for pause in pauses if 0 < pause < 60] == [1, 2, 4, 8]
    assert inbox == ["The listener mail.mail is down: ConnectionError: no route"]


async def test_only_one_runtime_listens_and_another_takes_over(make_agent, clock):
    first, second = Mailbox(), Mailbox()
    standby = await make_agent(plugins=[second])
    async with serving(await make_agent(plugins=[first])):
        await clock.run_until(lambda: first.starts)
        waiting = asyncio.create_task(standby.serve())
        await asyncio.sleep(0.05)
        assert second.starts == []
    await clock.run_until(lambda: second.starts)
    waiting.cancel()


async def test_a_notice_is_told_once_until_its_condition_has_passed(make_agent, clock):
    def check_disk(ctx: ToolContext, full: bool) -> None:
        if full:
            ctx.notify("The disk is full.", condition="disk")
        else:
            ctx.resolve("disk")

    async def check(agent, *states):
        for full in states:
            brain.add(call("check_disk", full=full), "done")
            await agent.ask("check")

    brain, inbox = ScriptedBrain(), Inbox()
    await check(await make_agent(tools=[check_disk], brain=brain), True)  # with nobody to tell
    agent = await make_agent(tools=[check_disk], brain=brain, notify=inbox)
    await check(agent, True, True)
    await clock.run_until(lambda: inbox)
    assert inbox == ["The disk is full."]
    await check(agent, False, True)
    await clock.run_until(lambda: len(inbox) == 2)


async def test_a_listener_can_be_the_operators_channel(make_agent, clock):
    class Pager(Mailbox):
        async def alert(self, ctx, notice):
            self.replies.append(notice.message)

    pager = Pager()
    pager.crashes = 1
    async with serving(await make_agent(plugins=[pager])):
        await clock.run_until(lambda: pager.replies)
    assert "is down" in pager.replies[0]
