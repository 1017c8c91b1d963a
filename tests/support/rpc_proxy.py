"""A loopback proxy with a public endpoint's bad habits, in front of a real node."""

import collections
from contextlib import asynccontextmanager

from aiohttp import web

from promus_core.chain import HttpEndpoint

KEY = "Zk3v9Qw7Lp2Xs8Rt5Yb1Nc6M"


class Proxy:
    def __init__(self, node):
        self._node = node
        self.url = None
        self.asked = []
        self.widest_range = None
        self.most_logs = None
        self.limit_every = None
        """Every nth request gets HTTP 429."""
        self.replies_to_drop = collections.Counter()
        """By method. The node acts on the request, and the connection is cut."""
        self.hides_receipts = False

    async def handle(self, request):
        call = await request.json()
        method, params = call["method"], call["params"]
        self.asked.append(method)
        if self.limit_every and len(self.asked) % self.limit_every == 0:
            return web.Response(status=429)
        reply = await self._node.request(method, params)
        if self.replies_to_drop[method] > 0:
            self.replies_to_drop[method] -= 1
            request.transport.close()
        if method == "eth_getTransactionReceipt" and self.hides_receipts:
            reply = {"result": None}
        if method == "eth_getLogs":
            blocks = int(params[0]["toBlock"], 16) - int(params[0]["fromBlock"], 16) + 1
            if self.widest_range and blocks > self.widest_range:
                reply = _refusal(f"the plan of key {KEY} allows {self.widest_range} blocks")
            elif self.most_logs and len(reply["result"]) > self.most_logs:
                reply = _refusal(f"logs matched by query exceeds limit of {self.most_logs}")
        return web.json_response(reply | {"jsonrpc": "2.0", "id": call["id"]})


def _refusal(message):
    return {"error": {"code": -32005, "message": message}}


@asynccontextmanager
async def proxy_to(url):
    node = HttpEndpoint(url)
    proxy, application = Proxy(node), web.Application()
    application.router.add_post(f"/v2/{KEY}", proxy.handle)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        proxy.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v2/{KEY}"
        yield proxy
    finally:
        await runner.cleanup()
        await node.aclose()
