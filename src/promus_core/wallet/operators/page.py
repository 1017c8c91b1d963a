"""A page on this machine that passes requests to a browser wallet, for one command."""

import asyncio
import logging
import secrets
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
from aiohttp import WSMsgType, web

from promus_core.errors import WalletError
from promus_core.wallet.errors import Refused

logger = logging.getLogger(__name__)

ShowPage: TypeAlias = Callable[[str], object]

_PATIENCE_SECONDS = 600
_USER_REJECTED = 4001
_HEADERS = {
    # Nothing stricter: some wallets add their provider to a page as an inline script.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


class ProviderError(WalletError):
    """The wallet answered with an error other than its user's refusal."""

    def __init__(self, message: str, code: object) -> None:
        super().__init__(message)
        self.code = code


class _Answer(msgspec.Struct):
    result: Any = None
    error: str | None = None
    code: Any = None


def open_in_browser(url: str) -> None:
    logger.warning("The operator's wallet is needed. If no page opens, go to %s", url)
    # A browser in a terminal does not return until it is closed.
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


class Page:
    """Only the first socket that brings the secret, from the page's own origin, is listened to."""

    def __init__(self) -> None:
        self.origin = ""
        self.secret = f"0x{secrets.token_hex(16)}"  # in this form, logs do not redact it
        self._socket: web.WebSocketResponse | None = None
        self._connected = asyncio.Event()
        self._answers: asyncio.Queue[str | None] = asyncio.Queue()
        self._one_at_a_time = asyncio.Lock()

    async def request(self, purpose: str, method: str, *params: object) -> Any:
        """An EIP-1193 request. The page shows `purpose` while the wallet has it."""
        async with self._one_at_a_time:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    text = await self._exchange(
                        {"purpose": purpose, "method": method, "params": params}
                    )
                answer = msgspec.json.decode(text, type=_Answer)
            except BaseException as error:
                await self.aclose()  # or a late answer would pass for the next request's
                if not isinstance(error, OSError | ValueError):
                    raise
                raise WalletError(
                    "The wallet's page was closed, or gave no answer in ten minutes. "
                    "See what the wallet has sent, then run the command again."
                ) from error
        if answer.error is None:
            return answer.result
        if answer.code == _USER_REJECTED:
            raise Refused(f"{purpose}: it was declined in the wallet. Run the command again.")
        raise ProviderError(
            f"{purpose}: the wallet answered {answer.error[:200]!r}. Check it, and try again.",
            answer.code,
        )

    async def serve_page(self, _request: web.Request) -> web.StreamResponse:
        return web.FileResponse(Path(__file__).with_name("page.html"), headers=_HEADERS)

    async def serve_socket(self, request: web.Request) -> web.StreamResponse:
        offered = request.match_info["secret"].encode(errors="replace")
        if (
            self._socket is not None
            or request.headers.get("Origin") != self.origin
            or not secrets.compare_digest(offered, self.secret.encode())
        ):
            raise web.HTTPForbidden
        self._socket = socket = web.WebSocketResponse(timeout=1)
        try:
            await socket.prepare(request)
            self._connected.set()
            async for message in socket:
                if message.type is WSMsgType.TEXT:
                    self._answers.put_nowait(message.data)
        finally:
            self._connected.set()
            self._answers.put_nowait(None)
        return socket

    async def aclose(self) -> None:
        if self._socket is not None and self._socket.prepared:
            await self._socket.close()

    async def _exchange(self, request: dict[str, object]) -> str:
        await self._connected.wait()
        if self._socket is not None and self._socket.prepared and not self._socket.closed:
            await self._socket.send_json(request)
            if answer := await self._answers.get():
                return answer
        raise ConnectionResetError


@asynccontextmanager
async def open_page(show: ShowPage) -> AsyncIterator[Page]:
    page, application = Page(), web.Application()
    application.router.add_get("/", page.serve_page)
    application.router.add_get("/socket/{secret}", page.serve_socket)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        page.origin = f"http://127.0.0.1:{runner.addresses[0][1]}"
        show(f"{page.origin}/#{page.secret}")
        yield page
    finally:
        await page.aclose()
        await runner.cleanup()
