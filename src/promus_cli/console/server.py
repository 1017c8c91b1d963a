"""Serves the pages on loopback."""

import importlib
import importlib.util
import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from promus_cli.console.door import HEADERS
from promus_cli.console.pages import activity, agents, memory, money, overview, work
from promus_cli.console.rendering import render
from promus_cli.console.site import Site
from promus_cli.console.visit import Pages, Route, Visit
from promus_core import ConfigError, PromusError

_PLUGINS = ("onchain", "comms")  # each has a module of pages, which imports it
_LARGEST_FORM = 16 << 20


@asynccontextmanager
async def open_console(
    *, port: int = 0, home: str | os.PathLike[str] | None = None, **runtime: Any
) -> AsyncIterator[str]:
    """Serve the console, and give its one-time link. `runtime` holds options of `Runtime`."""
    installed = [name for name in _PLUGINS if importlib.util.find_spec(f"promus_plugin_{name}")]
    async with aclosing(Site(home, installed, runtime)) as site:
        runner = web.AppRunner(_application(site), access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
            except OSError as error:
                raise ConfigError(f"Port {port} cannot be used. Choose another --port.") from error
            site.door.host = f"127.0.0.1:{runner.addresses[0][1]}".removesuffix(":80")
            yield site.door.link
        finally:
            await runner.cleanup()


def _application(site: Site) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if not site.door.admits(request):
                raise web.HTTPForbidden
            return await handler(request)
        except web.HTTPForbidden:
            return render("closed.html", code=403)
        except web.HTTPNotFound:
            if not request.path.startswith(site.door.root):
                raise  # it may come from anyone, and our pages hold the door's secrets
            return Visit(site, request).fail("There is no such page.", code=404)
        except web.HTTPRequestEntityTooLarge:
            return Visit(site, request).fail("That is too long to send. Shorten it.", code=413)

    async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    application = web.Application(middlewares=[guard], client_max_size=_LARGEST_FORM)
    application.on_response_prepare.append(add_headers)
    router, root = application.router, site.door.root
    router.add_get("/enter/{ticket}", site.door.enter, allow_head=False)
    router.add_static("/static", Path(__file__).with_name("static"))
    for route in agents.pages.routes:
        router.add_route(route.method, root + route.path, partial(_answer, site, route))
    groups: list[Pages] = [overview.pages, memory.pages, activity.pages, money.pages, work.pages]
    groups += [
        importlib.import_module(f"{__package__}.pages.{name}").pages for name in site.plugins
    ]
    for route in (route for group in groups for route in group.routes):
        path = f"{root}agents/{{agent}}/{route.path}"
        router.add_route(route.method, path, partial(_answer, site, route))
    return application


async def _answer(site: Site, route: Route, request: web.Request) -> web.StreamResponse:
    visit = Visit(site, request)
    try:
        await visit.begin()
        if route.plugin and route.plugin not in visit.plugins:
            return visit.fail("There is no such page.", code=404)
        return await route.answer(visit)
    except PromusError as error:
        return visit.fail(str(error))
