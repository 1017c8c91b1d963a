"""The cost of a model step in Promus and in agno, taking turns against one loopback model."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

PARTS = Path(__file__).with_name("loop_parts")
ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 3
QUIET = {"ANTHROPIC_OPEN_TELEMETRY": "false", "AGNO_TELEMETRY": "false"}


def measure(name, url):
    command = [sys.executable, PARTS / f"with_{name}.py", url]
    return json.loads(subprocess.check_output(command, env=os.environ | QUIET))


with subprocess.Popen([sys.executable, PARTS / "model.py"], stdout=subprocess.PIPE) as model:
    try:
        url = model.stdout.readline().decode().strip()
        rounds = [(measure("promus", url), measure("agno", url)) for _ in range(ROUNDS)]
    finally:
        model.kill()

print(f"{'':34}{'Promus':>9}{'agno':>9}{'ahead by':>10}")
for case in rounds[0][0]:
    ours, theirs = (median(figures[case] for figures in side) for side in zip(*rounds, strict=True))
    if case == "throughput":
        print(f"{'200 sessions, steps a second':34}{ours:9.0f}{theirs:9.0f}{ours / theirs:9.1f}x")
    else:
        print(f"{case + ', CPU ms a step':34}{ours:9.2f}{theirs:9.2f}{theirs / ours:9.1f}x")
