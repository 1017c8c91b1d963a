"""How long the command takes to start, and the test kit to give an agent."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

FIXTURE_TEST = """
import statistics, time

async def test_timing(make_funded_agent):
    await make_funded_agent()  # imports
    seconds = []
    for _ in range(10):
        start = time.perf_counter()
        await make_funded_agent()
        seconds.append(time.perf_counter() - start)
    print(f"a funded fixture agent   {statistics.median(seconds) * 1000:6.0f} ms")
"""


def milliseconds(*command):
    def once():
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    return median(once() for _ in range(21)) * 1000


promus = Path(sys.executable).with_name("promus")
print(f"python -c pass           {milliseconds(sys.executable, '-c', 'pass'):6.0f} ms")
print(f"promus --help            {milliseconds(promus, '--help'):6.0f} ms")
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "test_timing.py").write_text(FIXTURE_TEST)
    options = ["-qs", "-p", "promus_core.testing.fixtures", "--asyncio-mode=auto"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=folder, check=True, capture_output=True
    )
    print(result.stdout.decode().splitlines()[0])
