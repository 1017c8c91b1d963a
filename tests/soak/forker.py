"""Runs `promus gateway run` in a fork for each line of input, so that a restart imports nothing.

It prints the fork's process id, and later its exit code.
"""

import gc
import importlib
import os
import sys
import traceback

from promus_cli.app import promus

PREPARED = [
    "promus_cli.commands.gateway",
    "promus_core.brain.claude",
    "promus_core.gateway.server",
    "promus_core.runtime.body",
    "promus_core.runtime.standing",
    "promus_plugin_onchain.chain.spending",
    "promus_plugin_telegram.bridge",
]

if __name__ == "__main__":
    gc.disable()
    for module in PREPARED:
        importlib.import_module(module)
    gc.freeze()
    for _line in sys.stdin:
        if not (child := os.fork()):
            try:
                promus(["gateway", "run"], standalone_mode=False)
            except Exception:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
