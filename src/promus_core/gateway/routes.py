"""The gateway's HTTP interface."""

import logging
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

import msgspec
from aiohttp import web

from promus_core.approvals import Decision
from promus_core.desk import ApprovalDesk
from promus_core.errors import ConfigError, LimitError, PromusError, ToolError
from promus_core.events import EventQueue, Health
from promus_core.gateway.admission import Refusal, identify, is_paired_as
from promus_core.gateway.client import GatewayError, GatewayGone, Message
from promus_core.gateway.host import Host
from promus_core.gateway.turns import Turns
from promus_core.gateway.wire import TurnBody, plain
from promus_core.notices import Notices
from promus_core.pairing import Pairing
from promus_core.pause import Pause
from promus_core.principals import OPERATOR, Operator, Principal
from promus_core.runtime import Runtime
from promus_core.tools import Image
from promus_core.turn import TurnRequest
from promus_core.version import __version__

logger = logging.getLogger(__name__)

T = TypeVar("T")
_Handler: TypeAlias = Callable[[web.Request, Principal], Awaitable[web.StreamResponse]]

MAX_BODY_BYTES = 32 << 20

_TURN = "/v1/turns/{id:[0-9a-f]{16,64}}"
_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store",
    "X-Accel-Buffering": "no",  # or nginx would hold the events back
}


class _Answer(msgspec.Struct, forbid_unknown_fields=True):
    answer: Literal["yes", "once", "session", "always", "deny"]


class Routes:
    """One for the Unix socket, which is `local`, and another for TCP."""

    def __init__(self, host: Host, turns: Turns, *, local: bool) -> None:
        self._host = host
        self._turns = turns
        self._local = local
        self._since = time.time()

    def application(self) -> web.Application:
        app = web.Application(client_max_size=MAX_BODY_BYTES)
        app.router.add_put(_TURN, self._route(self._put_turn, guests_too=True))
        app.router.add_delete(_TURN, self._route(self._stop_turn, guests_too=True))
        app.router.add_get("/v1/approvals", self._route(self._approvals))
        app.router.add_post("/v1/approvals/{id}", self._route(self._settle))
        app.router.add_post("/v1/sync", self._route(self._sync))
        app.router.add_get("/v1/health", self._route(self._health))
        if self._local:
            app.router.add_post("/v1/stop", self._route(self._stop))
        app.router.add_route("*", "/{rest:.*}", self._route(self._unknown))
        return app

    def _route(
        self, handler: _Handler, *, guests_too: bool = False
    ) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                principal = await self._caller(request)
                if not (guests_too or isinstance(principal, Operator)):
                    raise Refusal(403, "A guest can only chat. Ask the operator.")
                return await handler(request, principal)
            except PromusError as error:
                return _json({"error": str(error)}, _status_of(error))

        return handle

    async def _caller(self, request: web.Request) -> Principal:
        if self._local:
            return OPERATOR
        try:
            agent = await self._host.agent()
        except GatewayError:  # whose message is not for strangers
            raise GatewayGone("The gateway is not serving. Try again later.") from None
        return identify(request, agent.require(Pairing))

    def _was_revoked(self, request: web.Request, principal: Principal) -> bool:
        if self._local or (agent := self._host.current) is None:
            return False
        return not is_paired_as(request, agent.require(Pairing), principal)

    async def _put_turn(self, request: web.Request, principal: Principal) -> web.StreamResponse:
        body, turn_id = await _read(request, TurnBody), request.match_info["id"]
        is_operator = isinstance(principal, Operator)
        if body.folder is not None and not self._local:
            raise Refusal(403, "Only a caller on the agent's own machine may name a folder.")
        if body.folder is not None and (not os.path.isabs(body.folder) or "\0" in body.folder):
            raise ConfigError("The folder must be an absolute path.")
        if body.approvals and not is_operator:
            raise Refusal(403, "A guest cannot choose the approval mode. Leave it out.")
        wanted = TurnRequest(
            text=body.text,
            session=turn_id[:12] if body.session is None else body.session,
            principal=principal,
            images=[Image(picture.data, picture.media_type) for picture in body.images],
            max_usd=body.max_usd,
            tools=body.tools,
            launch_folder=Path(body.folder) if body.folder else None,
            approvals=body.approvals,
            mode=body.mode,
            plugin=None if is_operator else "gateway",
            key=turn_id,
        )
        turn = self._turns.begin(turn_id, wanted, attended=body.attended and is_operator)
        response = web.StreamResponse(headers=_STREAM_HEADERS)
        with suppress(ConnectionError):
            async with aclosing(turn.follow(request.headers.get("Last-Event-ID", ""))) as chunks:
                async for chunk in chunks:
                    if self._was_revoked(request, principal):
                        turn.stop()
                        break
                    await response.prepare(request)
                    await response.write(chunk)
        return response

    async def _stop_turn(self, request: web.Request, principal: Principal) -> web.Response:
        turn = self._turns.find(principal, request.match_info["id"])
        return _json({"stopped": turn is not None and turn.stop()})

    async def _approvals(self, _request: web.Request, _principal: Principal) -> web.Response:
        waiting = (await self._host.agent()).require(ApprovalDesk).pending()
        return _json({"approvals": [pending.as_plain() for pending in waiting]})

    async def _settle(self, request: web.Request, _principal: Principal) -> web.Response:
        word = (await _read(request, _Answer)).answer
        desk = (await self._host.agent()).require(ApprovalDesk)
        return _json(
            {"settled": desk.settle(request.match_info["id"], word == "yes" or Decision(word))}
        )

    async def _sync(self, _request: web.Request, _principal: Principal) -> web.Response:
        return _json(await (await self._host.agent()).sync())

    async def _health(self, _request: web.Request, _principal: Principal) -> web.Response:
        report: Message = {"pid": os.getpid(), "version": __version__, "since": self._since}
        try:
            report |= _agents_health(await self._host.agent())
        except GatewayError as error:
            report["problems"] = [str(error)]
        report |= {"turns": len(self._turns), "healthy": not report["problems"]}
        report["stopping"] = self._host.is_stopping
        return _json(report, 200 if report["healthy"] else 503)

    async def _stop(self, _request: web.Request, _principal: Principal) -> web.Response:
        self._host.stop()
        return _json({"stopping": True})

    async def _unknown(self, _request: web.Request, _principal: Principal) -> web.Response:
        raise Refusal(404, "The gateway has no such route. Check the method and the path.")


def _agents_health(agent: Runtime) -> Message:
    listeners = agent.require(Health).listeners() if agent.is_serving else []
    down = [f"The listener {it.listener} is down: {it.problem}" for it in listeners if it.problem]
    return {
        "problems": [*down, *agent.plugin_problems.values()],
        "serving": agent.is_serving,
        "paused": agent.require(Pause).is_on,
        "queued": agent.require(EventQueue).count(),
        "approvals": len(agent.require(ApprovalDesk).pending()),
        "listeners": listeners,
        "notices": [notice.message for notice in agent.require(Notices).open()],
    }


async def _read(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=shape)
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"The request is over {MAX_BODY_BYTES >> 20} MiB. Send less.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"The request's JSON is wrong: {error}.") from error


def _json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(plain(value))
    return web.Response(body=body, status=status, content_type="application/json")


def _status_of(error: PromusError) -> int:
    match error:
        case Refusal():
            return error.status
        case GatewayGone():
            return 503
        case LimitError():
            return 429
        case ConfigError() | ToolError():
            return 400
    return 500
