"""Promus with its defaults: sessions on disk, its own six tools, the gate, log and ledger."""

import itertools
import tempfile
from contextlib import asynccontextmanager

import workload

from promus_core import BrainConfig, ClaudeBrain, Completion, Config, Runtime, TextDelta

WINDOW = 1_000_000  # so that compaction does not shorten the long histories


class Replay:
    """Writes the past turns into a session, in the model's place."""

    model, context_window = workload.MODEL, WINDOW

    def __init__(self):
        self.next = []

    async def complete(self, _request, _emit):
        return self.next.pop(0)

    def queue(self, number, arguments, answer):
        call = {
            "type": "tool_use",
            "id": f"toolu_past{number:016}",
            "name": "add",
            "input": arguments,
        }
        self.next += [
            Completion([call], "tool_use"),
            Completion([{"type": "text", "text": answer}], "end_turn"),
        ]


@asynccontextmanager
async def contestant(url):
    settings = BrainConfig(
        model=workload.MODEL, max_output_tokens=workload.MAX_TOKENS, context_window=WINDOW
    )
    brain, replay = ClaudeBrain(settings, api_key=workload.KEY, base_url=url), Replay()
    shared = {"instructions": workload.INSTRUCTIONS, "tools": workload.TOOLS}
    names = map(str, itertools.count())

    async def new_session(turns):
        session = next(names)
        for number, (question, arguments, answer) in enumerate(turns):
            replay.queue(number, arguments, answer)
            await past.ask(question, session=session)

        async def ask(prompt):
            async with agent.stream(prompt, session=session) as events:
                return "".join(
                    [event.text async for event in events if isinstance(event, TextDelta)]
                )

        return ask

    with tempfile.TemporaryDirectory() as home:
        config = Config(home=home, brain=settings)
        async with (
            Runtime(config, brain=brain, **shared) as agent,
            Runtime(config, brain=replay, **shared) as past,
        ):
            yield new_session
        await brain.aclose()


workload.run(contestant)
