"""python-telegram-bot's `Bot`, over a transport that alone knows the token.

The library and its usual HTTP client both log each URL, which holds the token. So the library
is given a placeholder, and this transport puts the token in as a request leaves.
"""

import re
from typing import Any

import aiohttp
import msgspec
from telegram import Bot
from telegram.error import BadRequest, Conflict, InvalidToken, NetworkError, TelegramError
from telegram.request import BaseRequest, RequestData

from promus_core import ConfigError, PluginContext, PromusError
from promus_plugin_telegram.settings import Settings

MAX_DOWNLOAD_BYTES = 20 << 20

_TOKEN = re.compile(r"[0-9]{1,20}:[\w-]{20,100}", re.ASCII)
_PLACEHOLDER = "TOKEN"
_SILENCE_SECONDS = 20
_LONGEST_SECONDS = 300


class Throttled(TelegramError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"Telegram asks for a pause of {seconds:g} seconds")
        self.seconds = seconds


class TelegramUnavailable(PromusError):
    """Telegram is unreachable, or will not do what was asked."""


class _Parameters(msgspec.Struct):
    retry_after: float = 0


class _Refusal(msgspec.Struct):
    description: str
    parameters: _Parameters = msgspec.field(default_factory=_Parameters)


class Api:
    def __init__(self, settings: Settings, token: str) -> None:
        token = clean_token(token)
        self.bot_id = int(token.partition(":")[0])
        self._transport = _Transport(token, use_proxy=not settings.is_loopback)
        base = settings.api_url.rstrip("/")
        self.bot = Bot(
            _PLACEHOLDER,
            base_url=f"{base}/bot",
            base_file_url=f"{base}/file/bot",
            request=self._transport,
            get_updates_request=self._transport,
        )

    async def updates(self, offset: int | None, seconds: int) -> list[dict[str, Any]]:
        """As plain JSON: `get_updates` loses a whole batch if it cannot read one update."""
        asked = {"offset": offset, "timeout": seconds}
        updates: list[dict[str, Any]] = await self.bot.do_api_request(
            "getupdates",  # names ignore case, and the library warns of those that it knows
            asked | {"allowed_updates": ["message", "callback_query"]},
            read_timeout=seconds + _SILENCE_SECONDS,
        )
        return updates

    async def download(self, file_id: str) -> bytes:
        url = (await self.bot.get_file(file_id)).file_path or ""
        if not url.startswith(self.bot.base_file_url):  # the library would read a path on this disk
            raise BadRequest("The server offers no download")
        return await self._transport.retrieve(url)

    async def aclose(self) -> None:
        await self._transport.shutdown()


def read_token(ctx: PluginContext) -> str:
    variable = ctx.settings.token_variable
    try:
        return ctx.secret(variable)
    except ConfigError:
        raise ConfigError(f"{variable} is not set. Run `promus telegram setup`.") from None


def clean_token(typed: str) -> str:
    if not _TOKEN.fullmatch(token := typed.strip().strip("'\"").removeprefix("bot")):
        raise ConfigError("That is no bot token. @BotFather gives one like 123456:ABC-DEF1234ghIk.")
    return token


def explain(error: TelegramError) -> str:
    if isinstance(error, InvalidToken):
        return "Telegram refuses the bot's token. Run `promus telegram setup` with a new one."
    if isinstance(error, Conflict) and "webhook" in error.message:
        return "Telegram answers 409: the bot has a webhook. Run `promus telegram setup`."
    if isinstance(error, Conflict):
        return "Telegram answers 409: another program polls this bot. Stop it, or use another bot."
    return f"{error.message.rstrip('.')}."


class _Transport(BaseRequest):
    def __init__(self, token: str, *, use_proxy: bool) -> None:
        self._token = token
        self._use_proxy = use_proxy
        self._session: aiohttp.ClientSession | None = None

    @property
    def read_timeout(self) -> float:
        return _SILENCE_SECONDS

    async def initialize(self) -> None:
        self._session = self._session or aiohttp.ClientSession(trust_env=self._use_proxy)

    async def shutdown(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: object = None,
        write_timeout: object = None,
        connect_timeout: object = None,
        pool_timeout: object = None,
    ) -> tuple[int, bytes]:
        silence = read_timeout if isinstance(read_timeout, int) else _SILENCE_SECONDS
        try:
            status, body = await self._exchange(url, method, request_data, silence)
        except (aiohttp.ClientError, OSError) as error:
            problem = self._hide(str(error) or type(error).__name__)
        else:
            return status, body if status == 200 else self._check_refusal(status, body)
        # Outside the handler, so that the new error does not carry the old one and its URL.
        raise NetworkError(f"Cannot reach Telegram ({problem}). Check the network")

    async def _exchange(
        self, url: str, method: str, data: RequestData | None, silence: float
    ) -> tuple[int, bytes]:
        await self.initialize()
        assert self._session is not None
        async with self._session.request(
            method,
            url.replace(f"/bot{_PLACEHOLDER}/", f"/bot{self._token}/", 1),
            json=data.parameters if data else None,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(
                total=_LONGEST_SECONDS, sock_connect=_SILENCE_SECONDS, sock_read=silence
            ),
        ) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_DOWNLOAD_BYTES:
                    raise BadRequest("File is too big")
            # A captive portal's page may quote the URL, and the library logs what it cannot read.
            if method == "POST" and not body.startswith(b"{"):
                raise NetworkError(f"Telegram did not answer (HTTP {response.status}). Try later")
            return response.status, bytes(body)

    def _check_refusal(self, status: int, body: bytes) -> bytes:
        try:
            refusal = msgspec.json.decode(body, type=_Refusal)
        except msgspec.DecodeError:
            refusal = _Refusal(f"HTTP {status}")
        if status == 429:
            raise Throttled(max(refusal.parameters.retry_after, 1))
        return msgspec.json.encode({"description": self._hide(refusal.description)})

    def _hide(self, text: str) -> str:
        return text.replace(self._token.partition(":")[2], _PLACEHOLDER)
