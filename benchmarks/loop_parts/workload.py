"""The work that every contestant does, and how it is timed.

A turn is four calls of `add` and then a 200-word answer in 100 deltas, with 20 tools on offer.
"""

import asyncio
import json
import sys
import time
from statistics import median
from urllib.request import urlopen

MODEL, KEY, MAX_TOKENS = "claude-sonnet-4-6", "sk-ant-benchmark", 1024
INSTRUCTIONS = "You are a careful assistant. Use the tools when they help."
QUESTION = "Please add these two numbers and explain the result in plain words. " * 3
DELTAS = [f" {word} sum" for word in ("the", "final", "exact", "total") * 25]
ANSWER = "".join(DELTAS)
STEPS = 5
SESSIONS = 200

# Name: messages of history, milliseconds between stream events, timed turns.
CASES = {
    "short history": (0, 0, 30),
    "200 messages": (200, 0, 10),
    "1,000 messages": (1000, 0, 5),
    "paced stream": (0, 2, 4),
}


async def add(a: int, b: int) -> str:
    """Add two integers."""
    return str(a + b)


def _lookup(number):
    async def lookup(query: str, limit: int = 10, exact: bool = False) -> str:
        """Look up records that match a query in one collection and return them as text."""
        return query

    lookup.__name__ = lookup.__qualname__ = f"lookup_{number}"
    return lookup


TOOLS = [add, *map(_lookup, range(19))]


def past_turns(messages):
    """Each is four messages: the question, a call of `add`, its result, and the answer."""
    return [(f"{n} {QUESTION}", {"a": n, "b": 1}, f"{n}{ANSWER}") for n in range(messages // 4)]


def run(contestant):
    """`contestant(url)` is an async context manager that yields `async new_session(turns)`.

    That gives `async ask(prompt)`, which returns the streamed text. Only `ask` is timed.
    """
    url = sys.argv[1]

    async def measure():
        async with contestant(url) as new_session:
            await _timed(url, [await new_session([])], 0, 0)
            figures = {}
            for name, (history, pace, turns) in CASES.items():
                sessions = [await new_session(past_turns(history)) for _ in range(turns)]
                costs = [(await _timed(url, [ask], history, pace))[0] for ask in sessions]
                figures[name] = median(costs) * 1000 / STEPS
            sessions = [await new_session([]) for _ in range(SESSIONS)]
            figures["throughput"] = SESSIONS * STEPS / (await _timed(url, sessions, 0, 0))[1]
            return figures

    print(json.dumps(asyncio.run(measure())))


async def _timed(url, sessions, history, pace):
    """CPU and wall seconds. It fails unless the server saw the whole workload."""
    cpu, wall = time.process_time(), time.perf_counter()
    answers = await asyncio.gather(*(ask(f"pace={pace} {QUESTION}") for ask in sessions))
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    with urlopen(f"{url}/seen") as response:
        seen = json.load(response)
    assert {answer.strip() for answer in answers} == {ANSWER.strip()}
    assert seen["requests"] == STEPS * len(sessions), seen
    assert seen["messages"] == history + 2 * STEPS - 1, seen
    assert seen["tools"] >= len(TOOLS), seen
    assert "4" in seen["result"], seen
    assert len(seen["result"]) < 50, seen
    return cpu, wall
