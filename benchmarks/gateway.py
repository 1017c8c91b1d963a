"""Times whole `promus ask` commands beside `llm`, then measures an idle and a busy gateway.

    python benchmarks/gateway.py [--runs 15] [--idle-seconds 60] [--events 10000] [--llm-venv DIR]

Both tools ask the same loopback model with their output piped, in turns, and both run from
cached bytecode. The agent is the one that `promus init --yes` makes. Exits 1 if a target is missed.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import psutil

from promus_core import Config, Guest, hookimpl
from promus_core.gateway import GatewayClient, run_gateway, start_gateway, stop_gateway

PROMUS = Path(sys.executable).with_name("promus")
MODEL = "claude-sonnet-4-5"
WARM_SHARE, COLD_SHARE, IDLE_SHARE = 0.1, 0.8, 0.01
GROWTH_BYTES, GROWTH_DESCRIPTORS = 2 << 20, 2
BATCH = 100


def run(*command):
    started = time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed: {done.stderr}")
    return time.perf_counter() - started, done.stdout


def install_llm(venv):
    if not (venv / "bin/llm").exists():
        run(sys.executable, "-m", "venv", venv)
        run(venv / "bin/pip", "install", "llm", "llm-anthropic")
    frozen = run(venv / "bin/pip", "freeze")[1].split()
    print("Peer:", ", ".join(line for line in frozen if line.startswith(("llm", "anthropic"))))
    return venv / "bin/llm"


@contextmanager
def loopback_model():
    folder = Path(__file__).with_name("loop_parts")
    with subprocess.Popen(
        [sys.executable, "model.py"], cwd=folder, stdout=subprocess.PIPE
    ) as model:
        try:
            yield model.stdout.readline().decode().strip()
        finally:
            model.terminate()


def model_calls():
    """How many there were since this was last asked."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{os.environ['ANTHROPIC_BASE_URL']}/seen") as response:
        return json.load(response)["requests"]


@contextmanager
def gateway(*command):
    config = Config.load()
    try:
        yield psutil.Process(start_gateway(config, command, os.environ).pid)
    finally:
        stop_gateway(config)


def report(what, figure, met):
    print(f"{what:34}{figure:58}{'ok' if met else 'MISSED'}", flush=True)
    return met


def race(what, llm, runs, share):
    commands = [(PROMUS, "ask", "Hello"), (llm, "-m", "claude-sonnet-4.5", "Hello")]
    answers = {run(*command)[1].strip() for command in commands}  # which also warms the caches
    assert len(answers) == 1, answers
    rounds = [[run(*command)[0] for command in commands] for _ in range(runs)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    figure = (
        f"{ours * 1000:,.0f} ms, llm {theirs * 1000:,.0f} ms: {ours / theirs:.3f} (at most {share})"
    )
    return report(what, figure, ours / theirs <= share)


def idle(process, seconds):
    model_calls()
    before = sum(process.cpu_times()[:4])
    time.sleep(seconds)
    share, calls = (sum(process.cpu_times()[:4]) - before) / seconds, model_calls()
    figure = f"{share:.2%} of a core, {calls} model calls, {process.memory_info().rss >> 20} MiB"
    return report(f"idle for {seconds} s", figure, share < IDLE_SHARE and not calls)


class Feeder:
    """Submits a message for each byte that a file grows by, five from each guest."""

    name = "feeder"

    def __init__(self, orders):
        self.orders = orders

    @hookimpl
    def register_listeners(self, listeners):
        listeners.add(self)

    async def listen(self, ctx):
        while True:
            for number in range(ctx.cursor or 0, self.orders.stat().st_size):
                sender = Guest(f"guest-{number // 5}")
                ctx.submit("Hello", principal=sender, key=str(number), cursor=number + 1)
            await asyncio.sleep(0.01)

    async def watch(self, ctx, event, events):
        async for _event in events:
            pass

    async def reply(self, ctx, event, text):
        assert text.strip().startswith("the sum"), text


def soak(folder, events):
    """Beside each hundred queued messages, ten turns come through the socket."""
    orders = folder / "orders"
    orders.touch()
    with Config.load().folder.config_file.open("a") as settings:
        settings.write("\n[limits]\nunattended_usd_per_day = 1000\n")
    samples, started = [], time.perf_counter()
    with gateway(sys.executable, os.path.abspath(__file__), "--feed", orders) as process:
        client = GatewayClient.local(Config.load())
        model_calls()
        for ordered in range(BATCH, events + 1, BATCH):
            os.truncate(orders, ordered)
            calls = 0
            for _turn in range(BATCH // 10):
                list(client.turn(os.urandom(16).hex(), text="Hello"))
            while (calls := calls + model_calls()) < BATCH + BATCH // 10 or client.health()[
                "queued"
            ]:
                time.sleep(0.02)
            files = process.num_fds() - len(process.net_connections("tcp"))
            samples.append((process.memory_info().rss, files, process.num_fds()))
    print(f"{events:,} events took {time.perf_counter() - started:.0f} s.")
    fifth = len(samples) // 5
    early, late = (
        [*map(max, zip(*part, strict=True))]
        for part in (samples[fifth : 2 * fifth], samples[-fifth:])
    )
    memory = f"{early[0] / 2**20:.1f} MiB in the second fifth, {late[0] / 2**20:.1f} in the last"
    descriptors = f"{early[1]}, then {late[1]}; with the model's pool {early[2]}, then {late[2]}"
    return all(
        [
            report("soak: memory", memory, late[0] - early[0] <= GROWTH_BYTES),
            report("soak: descriptors", descriptors, late[2] - early[2] <= GROWTH_DESCRIPTORS),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--idle-seconds", type=int, default=60)
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--llm-venv", type=Path, help="Keep the peer's environment here.")
    parser.add_argument("--feed", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.feed:
        config = Config.load()
        return asyncio.run(run_gateway(config, plugins=[*config.plugins, Feeder(options.feed)]))

    with tempfile.TemporaryDirectory() as scratch, loopback_model() as url:
        folder = Path(scratch)
        llm = install_llm(options.llm_venv or folder / "venv")
        for name in [name for name in os.environ if name.startswith(("PROMUS_", "ANTHROPIC_"))]:
            del os.environ[name]
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(
            PYTHONPYCACHEPREFIX=str(folder / "bytecode"),
            PROMUS_HOME=str(folder / "home"),
            LLM_USER_PATH=str(folder / "llm"),
            ANTHROPIC_BASE_URL=url,
            ANTHROPIC_API_KEY="loopback",
            ANTHROPIC_MODEL=MODEL,
        )
        run(PROMUS, "init", "--yes")
        helps = statistics.median(run(PROMUS, "--help")[0] for _ in range(options.runs))
        met = [report("--help", f"{helps * 1000:.0f} ms (at most 100)", helps <= 0.1)]
        met.append(race("ask, cold", llm, options.runs, COLD_SHARE))
        with gateway(PROMUS, "gateway", "run") as process:
            met.append(race("ask, warm (through the gateway)", llm, options.runs, WARM_SHARE))
            met.append(idle(process, options.idle_seconds))
        met.append(soak(folder, options.events))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
