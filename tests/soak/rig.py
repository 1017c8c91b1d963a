"""A gateway that can be killed, and a proxy that can fail in front of each thing that it needs."""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
from aiohttp import web

from support.bot_api import on_loopback

FAULTS = ("lose the answer", "cut the connection", "answer 503")
_HOP = {"host", "content-length", "transfer-encoding", "content-encoding", "accept-encoding"}


class Gateway:
    def __init__(self):
        command = [sys.executable, "-P", Path(__file__).with_name("forker.py")]
        pipe = subprocess.PIPE
        self._forker = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)
        self._pid = None

    def start(self):
        self._forker.stdin.write("\n")
        self._pid = int(self._forker.stdout.readline())

    def kill(self, how=signal.SIGKILL):
        os.kill(self._pid, how)

    def exit_code(self):
        code, self._pid = int(self._forker.stdout.readline()), None
        return code

    def close(self):
        if self._pid:
            with suppress(ProcessLookupError):
                self.kill()
        self._forker.communicate()


class Proxy:
    """While `is_down`, each request meets the next of `FAULTS`."""

    def __init__(self, upstream):
        self.url = None
        self.is_down = False
        self.faults = Counter()
        self._upstream = upstream
        self._trap = None

    def trap(self, words, spring):
        """Call `spring` in place of the next answer whose exchange holds `words`."""
        self._trap = (words, spring, sprung := threading.Event())
        return sprung

    async def handle(self, request):
        body = await request.read()
        fault = FAULTS[self.faults.total() % len(FAULTS)] if self.is_down else None
        self.faults.update([fault] if fault else [])
        if fault == "answer 503":
            return web.Response(status=503, text="Service Unavailable")
        if fault != "cut the connection":
            url, headers = self._upstream + request.raw_path, _passed_on(request.headers)
            async with aiohttp.request(request.method, url, data=body, headers=headers) as answer:
                content = await answer.read()
            if (trap := self._trap) and trap[0] in request.path.encode() + body + content:
                self._trap = None
                trap[1]()
                trap[2].set()
            elif fault is None and not self.is_down:
                headers = _passed_on(answer.headers)
                return web.Response(status=answer.status, body=content, headers=headers)
        if request.transport:
            request.transport.abort()
        return web.Response()


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _HOP}


@contextmanager
def proxy_to(upstream):
    proxy, application = Proxy(upstream), web.Application(client_max_size=64 << 20)
    application.router.add_route("*", "/{path:.*}", proxy.handle)
    with on_loopback(application) as proxy.url:
        yield proxy
