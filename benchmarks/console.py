"""How quickly the console answers, with 10,000 notes and 100,000 log entries.

Run: python benchmarks/console.py
The client shares the server's process, so CPU time covers both, and all threads.
"""

import asyncio
import random
import statistics
import tempfile
import time
from decimal import Decimal
from pathlib import Path

import aiohttp

from promus_cli.console import open_console
from promus_core import OPERATOR, Config, Runtime, create_agent
from promus_core.ledger import Ledger

NOTES, ENTRIES, COSTS, RUNS = 10_000, 100_000, 1000, 9
PAGES = (
    "overview",
    "memory",
    "memory?in=user&start=4950",
    "memory?q=word7+word1234",
    "memory/note?path=user/1/note-1.md",
    "memory/history",
    "activity",
    "activity?event=gate",
    "activity?q=nowhere",
    "activity?q=fs.read+false",
    "money",
    "work",
    "trust",
)
PARTS = (
    "overview/status",
    "overview/listing",
    "memory/problems",
    "memory/versions",
    "activity/check",
    "money/allowances",
    "money/income",
    "work/approvals",
    "work/chat",
    "work/messages",
    "work/jobs",
    "trust/report?who=devnet:1",
)


async def fill(config: Config) -> None:
    chance, words = random.Random(0), [f"word{number}" for number in range(5000)]
    for number in range(NOTES):
        partition = ("agent", "user")[number % 2]
        file = config.folder.memory / partition / str(number % 100) / f"note-{number}.md"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"# Note {number}\n\n{' '.join(chance.choices(words, k=100))}\n")
    async with Runtime(config, auto_sync=False) as agent:
        for number in range(ENTRIES):
            event, tool = (("tool", "fs.read"), ("gate", "shell.run"))[number % 2]
            details = {"tool": tool, "principal": "operator", "ok": event == "tool"}
            agent.activity.record(event, id=chance.randbytes(8).hex(), **details)
        for number in range(COSTS):
            agent.require(Ledger).add_model_cost(
                OPERATOR, f"s{number}", plugin=None, model="m", tokens=9, usd=Decimal("0.01")
            )
        agent.memory.refresh()
        await agent.sync()


async def measure(browser: aiohttp.ClientSession, url: str, label: str) -> None:
    walls, cpus = [], []
    for _ in range(RUNS):
        wall, cpu = time.perf_counter(), time.process_time()
        async with browser.get(url, raise_for_status=True) as response:
            await response.read()
        walls.append((time.perf_counter() - wall) * 1000)
        cpus.append((time.process_time() - cpu) * 1000)
    figures = (statistics.median(walls), statistics.median(cpus), max(cpus))
    print(f"{label:<36}" + "".join(f"{figure:>13.0f}" for figure in figures))


async def main(home: Path) -> None:
    await fill(await create_agent("large", home=home, network="devnet"))
    jar = aiohttp.CookieJar(unsafe=True)
    async with open_console(home=home) as link, aiohttp.ClientSession(cookie_jar=jar) as browser:
        root = (await browser.get(link)).url
        print(f"{'ms':<36}{'median wall':>13}{'median CPU':>13}{'worst CPU':>13}")
        await measure(browser, str(root), "agents")
        for path in PAGES:
            await measure(browser, f"{root}agents/large/{path}", path)
        print("Parts, which arrive after their page:")
        for path in PARTS:
            await measure(browser, f"{root}agents/large/{path}", path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
