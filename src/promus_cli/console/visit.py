"""One request, and the ways to answer it."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeAlias, TypeVar
from urllib.parse import urlencode

import attrs
from aiohttp import web

from promus_cli.console.door import TOKEN_HEADER
from promus_cli.console.rendering import render
from promus_cli.console.site import Site
from promus_core import ConfigError, Runtime

T = TypeVar("T")
Answer: TypeAlias = Callable[["Visit"], Awaitable[web.StreamResponse]]

PAGE_SIZE = 50


@attrs.frozen
class Route:
    method: str
    path: str
    answer: Answer
    plugin: str | None


class Pages:
    """A module's routes. Those of a `plugin` exist only for agents that have it enabled."""

    def __init__(self, plugin: str | None = None) -> None:
        self.routes: list[Route] = []
        self._plugin = plugin

    def get(self, path: str) -> Callable[[Answer], None]:
        return lambda answer: self.routes.append(Route("GET", path, answer, self._plugin))

    def post(self, path: str) -> Callable[[Answer], None]:
        return lambda answer: self.routes.append(Route("POST", path, answer, self._plugin))


@attrs.frozen
class Slice(Generic[T]):
    items: Sequence[T]
    start: int
    total: int
    size: int = PAGE_SIZE


class Visit:
    def __init__(self, site: Site, request: web.Request) -> None:
        self.site = site
        self.request = request
        self._agent: Runtime | None = None
        self._fields: dict[str, str] = dict(request.query)

    async def begin(self) -> None:
        form = await self.request.post()
        self._fields |= {name: value for name, value in form.items() if isinstance(value, str)}
        if name := self.request.match_info.get("agent"):
            self._agent = await self.site.agent(name)

    @property
    def agent(self) -> Runtime:
        assert self._agent is not None
        return self._agent

    @property
    def plugins(self) -> list[str]:
        enabled = self._agent.config.plugins if self._agent else ()
        return [name for name in self.site.plugins if name in enabled]

    def field(self, name: str) -> str:
        """From the form or the query; empty if it is in neither."""
        return self._fields.get(name, "")

    def number(self, name: str, default: int = 0) -> int:
        if not (text := self.field(name).strip()):
            return default
        if not (text.isdecimal() and len(text) < 16):
            raise ConfigError(f"The {name} must be a whole number. Check the address.")
        return int(text)

    def url(self, page: str = "", agent: str | None = None, **query: object) -> str:
        """A page of `agent`, by default of this visit's."""
        agent = agent or (self._agent.config.name if self._agent else None)
        path = self.site.door.root + (f"agents/{agent}/" if agent else "") + page
        given = {name: value for name, value in query.items() if value}
        return f"{path}?{urlencode(given, errors='replace')}" if given else path

    def show(self, template: str, code: int = 200, **values: Any) -> web.Response:
        return render(
            template,
            code=code,
            root=self.site.door.root,
            token=self.site.door.token,
            config=self._agent.config if self._agent else None,
            plugins=self.plugins,
            field=self.field,
            url=self.url,
            **values,
        )

    def done(self, message: str = "", go: str | None = None) -> web.Response:
        """A change was made. The page moves on to `go`, or else brings its parts up to date."""
        return web.json_response({"message": message, "go": go})

    def fail(self, problem: str, code: int = 400) -> web.Response:
        is_for_script = TOKEN_HEADER in self.request.headers
        template = "parts/problem.html" if is_for_script else "problem.html"
        return self.show(template, code, problem=problem)
