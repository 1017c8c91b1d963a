"""Who gets in.

Browsers send a host's cookies to all its ports, so a cookie alone would reach every other server
on this machine. Ours is tied to a secret path, and a request needs both.
"""

import secrets

from aiohttp import web

TOKEN_HEADER = "Promus-Token"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_COOKIE = "promus-console"


class Door:
    def __init__(self) -> None:
        self.host = ""
        self.root = f"/{secrets.token_urlsafe(16)}/"
        self.token = secrets.token_urlsafe(32)
        """Pages hold it, and send it with every change."""
        self._cookie = secrets.token_urlsafe(32)
        self._ticket = secrets.token_urlsafe(32)
        self._is_ticket_spent = False

    @property
    def origin(self) -> str:
        return f"http://{self.host}"

    @property
    def link(self) -> str:
        return f"{self.origin}/enter/{self._ticket}"

    async def enter(self, request: web.Request) -> web.Response:
        if self._is_ticket_spent or not _is_same(request.match_info["ticket"], self._ticket):
            raise web.HTTPForbidden
        self._is_ticket_spent = True
        response = web.Response(status=303, headers={"Location": self.root})
        response.set_cookie(_COOKIE, self._cookie, path=self.root, httponly=True, samesite="Strict")
        return response

    def admits(self, request: web.Request) -> bool:
        headers = request.headers
        origin = headers.get("Origin")
        if headers.get("Host") != self.host or origin not in (None, self.origin):
            return False
        if request.path.startswith(("/enter/", "/static/")):
            return True
        # Another port is the same site, so SameSite does not keep its pages out.
        if headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            return False
        if not _is_same(request.path[: len(self.root)], self.root):
            return False
        if not _is_same(request.cookies.get(_COOKIE, ""), self._cookie):
            return False
        if request.method == "GET":
            return True
        return origin is not None and _is_same(headers.get(TOKEN_HEADER, ""), self.token)


def _is_same(offered: str, secret: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), secret.encode())
