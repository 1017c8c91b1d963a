"""Who is calling over TCP."""

import hashlib
import re

from aiohttp import web

from promus_core.gateway.client import GatewayError
from promus_core.pairing import CODE_SECONDS, Pairing
from promus_core.principals import Principal

CHANNEL = "machine"

_BEARER = re.compile(r"Bearer ([!-~]{32,256})", re.IGNORECASE)


class Refusal(GatewayError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def identify(request: web.Request, pairing: Pairing) -> Principal:
    """A client makes its own token, and only a digest is kept here. A stranger gets a code."""
    identity = _identity(request)
    if principal := pairing.principal(CHANNEL, identity):
        return principal
    pairing.request(CHANNEL, identity, request.headers.get("Promus-Client", ""))
    for waiting in pairing.waiting(CHANNEL):
        if waiting.identity == identity:
            raise Refusal(
                401,
                f"This machine is not paired. Within {CODE_SECONDS // 60} minutes, have the "
                f"operator run `promus pairing approve {waiting.code}` on the agent's host.",
            )
    raise Refusal(429, "Too many machines are waiting to be paired. Try again later.")


def is_paired_as(request: web.Request, pairing: Pairing, principal: Principal) -> bool:
    return pairing.principal(CHANNEL, _identity(request)) == principal


def _identity(request: web.Request) -> str:
    if not (bearer := _BEARER.fullmatch(request.headers.get("Authorization", ""))):
        raise Refusal(401, "Send `Authorization: Bearer TOKEN`, with 32 or more random characters.")
    return hashlib.sha256(bearer[1].encode()).hexdigest()[:32]
