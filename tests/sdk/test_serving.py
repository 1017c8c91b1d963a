"""Listeners, the durable queue, and notices."""

import asyncio
from contextlib import asynccontextmanager, suppress

from promus_core import (
    OPERATOR,
    BrainError,
    BrainUnavailable,
    Effect,
    Guest,
    Image,
    TextDelta,
    ToolContext,
    TurnFinished,
    hookimpl,
    tool,
)
from promus_core.clock import DAY
from promus_core.desk import ApprovalDesk
from promus_core.events import EventQueue, Health, Undeliverable
from promus_core.notices import Notices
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
        self.ctx = ctx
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
        await clock.run_until(lambda: len(inbox) == 2)
        assert inbox[0].startswith("guest:ann has used up unattended_usd_per_day = 1.")
        assert inbox[1].startswith("The agent has used up unattended_usd_per_day = 5.")
        assert len(box.replies) == 6
        assert (await agent.ask("attended", principal=ANN)).text == "ok"
        clock.advance(DAY)
        await clock.run_until(lambda: len(box.replies) == 7)
    assert len(inbox) == 2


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


@asynccontextmanager
async def listening(agent, box, clock):
    """Serve, and give the listener's context."""
    starts = len(box.starts)
    async with serving(agent):
        await clock.run_until(lambda: len(box.starts) > starts)
        yield box.ctx


class Buttons(Mailbox):
    def __init__(self, *mail):
        super().__init__(*mail)
        self.asked, self.ended = {}, []

    async def approval_asked(self, ctx, pending):
        self.asked[pending.request.arguments["what"]] = pending.id

    async def approval_ended(self, ctx, request_id, outcome):
        self.ended.append((request_id, outcome))


@tool(effect=Effect.EXEC)
async def launch(what: str) -> str:
    return f"launched {what}"


def launch_what_is_asked(request):
    return request.results[0] if request.results else call("launch", what=request.prompt)


async def test_an_approval_bypasses_the_queue_and_settles_only_its_own_call(make_agent, clock):
    box, brain = Buttons((ANN, "a"), (OPERATOR, "b")), ScriptedBrain(then=launch_what_is_asked)
    desk = (await make_agent()).require(ApprovalDesk)  # as another process has it
    async with serving(await make_agent(plugins=[box], tools=[launch], brain=brain)):
        await clock.run_until(lambda: len(box.asked) == 2)
        assert desk.settle(box.asked["b"], True)
        assert not desk.settle(box.asked["b"], False)
        await clock.run_until(lambda: box.replies and box.ended)
        assert (box.replies, box.ended) == ([(1, "launched b")], [(box.asked["b"], "approved")])
        assert [waiting.request.principal for waiting in desk.pending()] == [ANN]
        clock.advance(901)
        assert not desk.settle(box.asked["a"], True)
        await clock.run_until(lambda: len(box.replies) == len(box.ended) == 2)
    assert box.replies[1] == (0, "launch was not run: the operator did not answer in time.")
    assert box.ended[1] == (box.asked["a"], "expired")


async def test_a_button_from_before_a_restart_is_withdrawn(make_agent, clock):
    box, brain = Buttons((ANN, "a")), ScriptedBrain(then=launch_what_is_asked)
    agent = await make_agent(plugins=[box], tools=[launch], brain=brain)
    async with serving(agent):
        await clock.run_until(lambda: box.asked)
    async with serving(agent):
        await clock.run_until(lambda: box.ended)
        assert not agent.require(ApprovalDesk).settle(box.asked["a"], True)
    assert box.ended == [(box.asked["a"], "withdrawn")]


async def test_with_no_buttons_a_waiting_approval_is_a_notice(make_agent, clock):
    box, inbox, brain = Mailbox((ANN, "a")), Inbox(), ScriptedBrain(then=launch_what_is_asked)
    agent = await make_agent(plugins=[box], tools=[launch], brain=brain, notify=inbox)
    desk = agent.require(ApprovalDesk)
    with agent.approvals.answered_by(desk.wait):
        async with serving(agent):
            await clock.run_until(lambda: inbox)
            desk.settle(desk.pending()[0].id, False)
            await clock.run_until(lambda: box.replies)
            assert (await agent.status()).notices == ()
    assert inbox == ["launch waits for your approval. Run `promus approvals`."]


async def test_a_listener_sees_its_turn_stream_before_the_reply(make_agent, clock):
    class Typist(Mailbox):
        async def watch(self, ctx, event, events):
            async for seen in events:
                await asyncio.sleep(0.005)
                self.replies.append(seen if isinstance(seen, TextDelta) else type(seen))
            raise ConnectionError("which costs the reply nothing")

    box = Typist((ANN, "hi"))
    async with serving(await make_agent(plugins=[box], brain=ScriptedBrain("one two"))):
        await clock.run_until(lambda: len(box.replies) == 4)
    assert box.replies == [TextDelta("one"), TextDelta(" two"), TurnFinished, (0, "one two")]


async def test_stop_and_start_over_need_no_model(make_agent, clock):
    async def hang(_request):
        await asyncio.Event().wait()

    box = Mailbox((ANN, "first"), (ANN, "hangs"), (ANN, "queued"))
    brain = ScriptedBrain(echo, hang, BrainUnavailable("Down."), then=echo)
    agent = await make_agent(plugins=[box], brain=brain)
    async with listening(agent, box, clock) as ctx:
        await clock.run_until(lambda: len(brain.requests) == 2)
        assert (ctx.unanswered(ANN), ctx.stop(ANN), ctx.stop(ANN)) == (2, 2, 0)
        box.mail.append((ANN, "held"))
        await clock.run_until(lambda: len(brain.requests) == 3)
        assert ctx.stop(ANN, start_over=True) == 1
        box.mail.append((ANN, "fresh"))
        await clock.run_until(lambda: len(box.replies) == 2)
    assert box.replies == [(0, "first (1)"), (4, "fresh (1)")]
    assert [session.name for session in agent.sessions.list(ANN)] == ["mail.mail", "mail.mail~1"]


async def test_a_message_carries_pictures_and_narrows_its_tools(make_agent, clock):
    box, brain = Mailbox(), ScriptedBrain(call("memory.save", path="user/a.md", content="a"), "ok")
    picture = Image(b"\x89PNG", "image/png")
    agent = await make_agent(plugins=[box], brain=brain)
    async with listening(agent, box, clock) as ctx:
        ctx.submit("", principal=ANN, key="1", images=[picture], tools=["memory.read", "fs.*"])
        await clock.run_until(lambda: box.replies)
    assert brain.requests[0].messages[0]["content"] == [picture.as_block()]
    assert [offered["name"] for offered in brain.requests[0].tools] == ["memory-read"]
    assert brain.results[0].startswith("There is no tool")
    brain.add("a cat")
    await agent.ask("What is it?", images=[picture])
    assert brain.requests[-1].messages[0]["content"][0] == picture.as_block()


class Scheduler(Mailbox):
    async def failed(self, ctx, event, error):
        self.replies.append(str(error))


async def test_a_cost_cap_holds_over_outages(make_agent, clock):
    search = call("memory.search", query="x")
    brain = ScriptedBrain(search, BrainUnavailable("Down."), then=search, usd_per_step="0.1")
    box = Scheduler()
    async with listening(await make_agent(plugins=[box], brain=brain), box, clock) as ctx:
        ctx.submit("loop", principal=OPERATOR, key="1", max_usd="0.3")
        await clock.run_until(lambda: box.replies, step=1)
    assert box.replies == ["The turn reached its cap of 0.3 USD. Raise the cap."]
    assert len(brain.requests) == 4


async def test_an_impatient_message_fails_at_once_in_an_outage(make_agent, clock):
    box, brain = Scheduler(), ScriptedBrain(BrainUnavailable("The API refused the key."))
    async with listening(await make_agent(plugins=[box], brain=brain), box, clock) as ctx:
        ctx.submit("report", principal=OPERATOR, key="1", patient=False)
        await clock.run_until(lambda: box.replies)
    assert box.replies == ["The API refused the key."]


async def test_a_reply_outlasts_an_outage_of_hours_unless_it_is_undeliverable(make_agent, clock):
    class Blocked(Mailbox):
        async def reply(self, ctx, event, text):
            if event.text == "blocked":
                raise Undeliverable("The user blocked the bot.")
            await super().reply(ctx, event, text)

    box = Blocked((ANN, "blocked"), (ANN, "hi"))
    box.lost_replies = 40
    async with serving(await make_agent(plugins=[box], brain=ScriptedBrain("no", "hello"))):
        await clock.run_until(lambda: box.replies, step=300)
    assert box.replies == [(1, "hello")]


async def test_health_means_a_recent_success(make_agent, clock):
    box, inbox = Mailbox(), Inbox()
    box.quiet_seconds = 100
    agent = await make_agent(plugins=[box], notify=inbox)

    def problem():
        return agent.require(Health).listeners()[0].problem

    async with listening(agent, box, clock) as ctx:
        ctx.report_success()
        clock.advance(101)
        assert problem() == "it has not succeeded for over 100 seconds"
        ctx.report_success()
        assert problem() is None
        for _minute in range(60):
            ctx.report_failure("409: another program polls this bot")
            clock.advance(60)
            await asyncio.sleep(0.001)
        assert problem() == "409: another program polls this bot"
        ctx.report_success()
        assert (problem(), (await agent.status()).notices) == (None, ())
    assert inbox == ["The listener mail.mail is down: 409: another program polls this bot"]


async def test_draining_finishes_the_turn_under_way_and_keeps_the_rest(make_agent, clock):
    async def slow(_request):
        await asyncio.sleep(0.05)
        return "done"

    box, brain = Mailbox((ANN, "a"), (ANN, "b")), ScriptedBrain(then=slow)
    agent = await make_agent(plugins=[box], brain=brain)
    async with serving(agent):
        await clock.run_until(lambda: brain.requests)
        await agent.drain()
        await asyncio.sleep(0.01)
    assert (box.replies, len(brain.requests)) == ([(0, "done")], 1)
    assert agent.require(EventQueue).count() == 1


async def test_a_stopped_request_is_not_taken_for_part_of_the_next(make_agent, clock):
    box, brain = Mailbox((ANN, "wipe it")), ScriptedBrain(BrainUnavailable("Down."), "ok")
    async with listening(await make_agent(plugins=[box], brain=brain), box, clock) as ctx:
        await clock.run_until(lambda: brain.requests)
        ctx.stop(ANN)
        box.mail.append((ANN, "hi"))
        await clock.run_until(lambda: box.replies)
    assert "Do not take it up again" in brain.requests[1].messages[1]["content"][0]["text"]


async def test_another_process_leaves_notices_to_the_operators_channel(make_agent, clock):
    class Pager(Mailbox):
        async def alert(self, ctx, notice):
            self.replies.append(notice.message)

    pager, script = Pager(), Inbox()
    agent = await make_agent(plugins=[pager])
    async with listening(agent, pager, clock):
        (await make_agent(notify=script)).require(Notices).notify("gas", "Gas is low.")
        await asyncio.sleep(0.02)
        agent.require(Notices).notify("sync", "Sync is behind.")
        await clock.run_until(lambda: len(pager.replies) == 2)
    assert (pager.replies, script) == (["Gas is low.", "Sync is behind."], [])


async def test_a_laptops_sleep_is_no_outage_but_lasting_silence_is(make_agent, clock):
    box, inbox = Mailbox(), Inbox()
    box.quiet_seconds = 100
    async with listening(await make_agent(plugins=[box], notify=inbox), box, clock):
        clock.advance(DAY)
        await asyncio.sleep(0.02)
        assert inbox == []
        await clock.run_until(lambda: inbox, step=60)
