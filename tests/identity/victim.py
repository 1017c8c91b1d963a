"""Runs one job for each line of input, in a fork that is killed at the job's given step.

A step is the moment before a file is renamed into place, or before or after a broadcast.
Forking saves importing web3 and py-evm each time.
"""

import asyncio
import importlib
import itertools
import json
import os
import signal
import sys
import traceback

from promus_core.chain import Chain
from promus_core.config import Config, Identity
from promus_core.identity import mint, open_syncer, restore
from promus_core.storage import open_local


def die_at(fatal):
    steps = itertools.count()
    replace, request = os.replace, Chain.request

    def step():
        if next(steps) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def stepping_replace(*places):
        step()
        replace(*places)

    async def stepping_request(chain, method, *params):
        if method != "eth_sendRawTransaction":
            return await request(chain, method, *params)
        step()
        result = await request(chain, method, *params)
        step()
        return result

    os.replace, Chain.request = stepping_replace, stepping_request


async def run(job):
    identity = job["identity"] and Identity(**job["identity"])
    config = Config(name="ada", home=job["home"], embedded=False, identity=identity)
    if job["action"] == "mint":
        await mint(config, open_local)
    elif job["action"] == "restore":
        await restore(config, "devnet:1", open_local)
    else:
        async with open_syncer(config, open_local) as syncer:
            await syncer.sync()


if __name__ == "__main__":
    importlib.import_module("promus_core.devnet.node")
    for line in sys.stdin:
        if not (child := os.fork()):
            job = json.loads(line)
            os.environ.update(job["environment"])
            die_at(job["step"])
            try:
                asyncio.run(run(job))
            except Exception:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
