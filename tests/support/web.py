"""Web servers on loopback, behind a fence that lets a test connect to nothing else."""

import contextlib
import socket

from aiohttp import web


class Site:
    """`routes` maps a path to a handler or to the arguments of a `web.Response`."""

    def __init__(self):
        self.routes = {}
        self.requests = []
        self.port = None

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def url(self, path="/", host="site.test"):
        return f"http://{host}:{self.port}{path}"

    def redirect(self, path, location, status=302):
        self.routes[path] = {"status": status, "headers": {"Location": location}}

    async def handle(self, request):
        self.requests.append(
            (request.method, request.path_qs, request.headers, await request.read())
        )
        route = self.routes.get(request.path, {"status": 404, "text": "No such page."})
        return await route(request) if callable(route) else web.Response(**route)


async def to_loopback(host):
    return ["127.0.0.1"]


@contextlib.asynccontextmanager
async def fenced_sites(monkeypatch):
    """Yields a function that starts a `Site`. Any other connection or DNS query fails the test."""
    ours, strays, runners = set(), [], []
    connect, getaddrinfo = socket.socket.connect, socket.getaddrinfo

    def fenced_connect(self, address):
        if address not in ours:
            strays.append(address)
            raise PermissionError("outside the test's own servers")
        return connect(self, address)

    def numeric_only(host, port, family=0, type=0, proto=0, flags=0):
        return getaddrinfo(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    async def start(tls=None):
        site = Site()
        runner = web.ServerRunner(web.Server(site.handle, handler_cancellation=True))
        await runner.setup()
        runners.append(runner)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        site.port = runner.addresses[0][1]
        ours.add(("127.0.0.1", site.port))
        return site

    monkeypatch.setattr(socket.socket, "connect", fenced_connect)
    monkeypatch.setattr(socket, "getaddrinfo", numeric_only)
    yield start
    for runner in runners:
        await runner.cleanup()
    assert strays == []
