"""The chat's start, its cost for each token drawn, and resuming a long session.

It drives the real command in a pseudo-terminal. CPU time is the chat's own, on all its threads.
"""

import asyncio
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import pexpect
import psutil

from promus_cli.chat.markdown import MarkdownStream
from promus_cli.chat.painter import Painter
from promus_core import Runtime, create_agent
from promus_core.testing import ScriptedBrain

RUNS = 7
TOKENS_PER_FRAME = 3  # 90 tokens a second, at 30 frames
PROSE = "Some **bold** words and `code`, in a sentence of an ordinary length. "
SHAPES = {
    "paragraphs": ("", PROSE * 4 + "\n\n"),
    "one line": ("", PROSE),
    "one list": ("", f"- {PROSE}\n"),
    "one code block": ("```python\n", "total = sum(price(item) for item in basket)  # cents\n"),
}


def drawing():
    for name, (start, piece) in SHAPES.items():
        costs = []
        for tokens in (2_000, 20_000):
            text, stream = (
                (start + piece * tokens)[: tokens * 4],
                MarkdownStream(Painter(lambda: 80)),
            )
            began = time.process_time()
            for number in range(tokens):
                stream.feed(text[number * 4 : number * 4 + 4])
                if number % TOKENS_PER_FRAME == 0:
                    stream.tail()
            costs.append(f"{(time.process_time() - began) / tokens * 1000:.2f} ms at {tokens:,}")
        print(f"a token, {name:24} {', '.join(costs)}")


@contextmanager
def timed(chat, samples, *, from_birth=None):
    def cpu():
        return sum(psutil.Process(chat.pid).cpu_times()[:2])

    wall, used = (from_birth, 0) if from_birth else (time.perf_counter(), cpu())
    yield
    samples.append((time.perf_counter() - wall, cpu() - used))


def starting_and_resuming():
    started, resumed = [], []
    for _ in range(RUNS):
        birth = time.perf_counter()
        command = str(Path(sys.executable).with_name("promus"))
        with pexpect.spawn(command, encoding="utf-8", timeout=60) as chat:
            chat.delaybeforesend = None
            with timed(chat, started, from_birth=birth):
                chat.expect_exact("starting")
            chat.expect_exact("synced")
            with timed(chat, resumed):
                chat.send("/resume long\r")
                chat.expect_exact("FINIS")
    for name, samples in (("the prompt takes input", started), ("1,000 messages resume", resumed)):
        wall, cpu = (median(column) * 1000 for column in zip(*samples, strict=True))
        print(f"{name:33} {wall:.0f} ms, {cpu:.0f} ms of CPU")


async def prepare():
    brain = ScriptedBrain(*[PROSE * 4] * 499, "FINIS", context_window=10**7)
    async with Runtime(await create_agent("bench"), brain=brain) as agent:
        for number in range(500):
            await agent.ask(f"Question {number}", session="long")


with tempfile.TemporaryDirectory() as home:
    os.environ |= {"PROMUS_HOME": home, "ANTHROPIC_API_KEY": "unused", "TERM": "xterm"}
    os.environ.pop("PROMUS_AGENT", None)
    asyncio.run(prepare())
    starting_and_resuming()
drawing()
