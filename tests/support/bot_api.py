"""A loopback stand-in for Telegram's Bot API, which refuses what the real one refuses.

Its rates are Telegram's, with `second` in place of a second so that tests are quick.
"""

import asyncio
import itertools
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web

SECRET = "AAHstandIn-0123456789_abcdefghijklmn"
TOKEN = f"7000001:{SECRET}"
BOT = {"id": 7000001, "is_bot": True, "first_name": "Stand-in", "username": "stand_in_bot"}
STYLES = {"bold", "italic", "strikethrough", "code", "pre", "blockquote"}
RIVAL = "Conflict: terminated by other getUpdates request"
_WRITES = ("sendmessage", "editmessagetext", "editmessagereplymarkup")


class Refused(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


def _bad(description):
    return Refused(400, f"Bad Request: {description}")


@dataclass
class Shown:
    """A message of the bot's, as the user sees it now."""

    id: int
    chat: int
    text: str = ""
    entities: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    previews: bool = True
    history: list = field(default_factory=list)

    def styled(self, style):
        units = self.text.encode("utf-16-le")
        spans = ((e["offset"], e["length"]) for e in self.entities if e["type"] == style)
        return [units[2 * start : 2 * (start + size)].decode("utf-16-le") for start, size in spans]


class BotApi:
    def __init__(self, second=0.01):
        self.url = None
        self.second = second
        self.token = TOKEN
        self.webhook = ""
        self.menu = []
        self.blocked = set()
        self.unacknowledged = []
        self.calls = []
        self.refusals = []
        self.answers = {}
        self.typing = []
        self.fault = lambda method, parameters: None
        """It sees each call first. It may raise `Refused`, or give a response in its place."""
        self.update_ids = itertools.count(1000)
        self._ids = itertools.count(1)
        self._shown = {}
        self._files = {}
        self._known_chats = set()
        self._writes = defaultdict(deque)
        self._poller = None
        self._lock = threading.RLock()

    # What users do

    def write(self, user, text=None, **fields):
        """A private message. Gives its id."""
        sender = {"id": user, "is_bot": False, "first_name": f"User {user}"}
        message = {"message_id": next(self._ids), "date": int(time.time()), "from": sender}
        message |= {"chat": {"id": user, "type": "private"}} | ({"text": text} if text else {})
        self._known_chats.add(user)
        self.push(message=message | fields)
        return message["message_id"]

    def upload(self, data, **fields):
        """What a message's `document`, or a size of its `photo`, says of a file."""
        name = f"file_{next(self._ids)}"
        self._files[name] = data
        return {"file_id": name, "file_unique_id": name, "file_size": len(data)} | fields

    def press(self, user, data):
        """Gives the id under which `answers` will hold what the user is told."""
        sender, number = {"id": user, "is_bot": False, "first_name": "U"}, str(next(self._ids))
        self.push(callback_query={"id": number, "from": sender, "chat_instance": "1", "data": data})
        return number

    def push(self, **update):
        with self._lock:
            self.unacknowledged.append({"update_id": next(self.update_ids), **update})

    def chat(self, user):
        with self._lock:
            return [shown for shown in self._shown.values() if shown.chat == user]

    def texts(self, user):
        return [shown.text for shown in self.chat(user)]

    def delete(self, shown):
        with self._lock:
            del self._shown[shown.id]

    # What the bot does

    def application(self):
        app = web.Application()
        app.router.add_post("/bot{token}/{method}", self._handle)
        app.router.add_get("/file/bot{token}/documents/{name}", self._download)
        return app

    async def _handle(self, request):
        method = request.match_info["method"].lower()
        parameters = await request.json() if request.can_read_body else {}
        self.calls.append((method, parameters))
        try:
            if (instead := self.fault(method, parameters)) is not None:
                return instead
            if request.match_info["token"] != self.token:
                raise Refused(401, "Unauthorized")
            if method == "getupdates":
                result = await self._getupdates(**parameters)
            else:
                with self._lock:
                    if method in _WRITES:
                        self._admit_write(parameters["chat_id"])
                    result = getattr(self, f"_{method}")(**parameters)
        except Refused as refusal:
            self.refusals.append(refusal.body["description"])
            return web.json_response(refusal.body, status=refusal.status)
        return web.json_response({"ok": True, "result": result})

    async def _download(self, request):
        if (instead := self.fault("download", {})) is not None:
            return instead
        if request.match_info["token"] != self.token:
            raise web.HTTPNotFound
        return web.Response(body=self._files[request.match_info["name"]])

    async def _getupdates(self, offset=None, timeout=0, limit=100, allowed_updates=None):
        if self.webhook:
            raise Refused(409, "Conflict: can't use getUpdates method while webhook is active")
        self._poller = poller = object()
        with self._lock:
            self.unacknowledged[:] = (
                u for u in self.unacknowledged if u["update_id"] >= (offset or 0)
            )
        deadline = time.monotonic() + timeout
        while not self.unacknowledged and time.monotonic() < deadline:
            await asyncio.sleep(0.003)
            if self._poller is not poller:
                raise Refused(409, RIVAL)
        return self.unacknowledged[: min(limit, 100)]

    def _admit_write(self, chat):
        if chat in self.blocked:
            raise Refused(403, "Forbidden: bot was blocked by the user")
        if chat not in self._known_chats:
            raise Refused(403, "Forbidden: bot can't initiate conversation with a user")
        now = time.monotonic()
        # About one a second in a chat, with short bursts, and thirty a second in all.
        for recent, most, seconds in ((self._writes[chat], 3, 2), (self._writes[None], 30, 1)):
            while recent and recent[0] <= now - seconds * self.second:
                recent.popleft()
            if len(recent) >= most:
                raise Refused(429, "Too Many Requests: retry after 1", retry_after=1)
        self._writes[chat].append(now)
        self._writes[None].append(now)

    def _sendmessage(self, chat_id, **content):
        shown = self._fill(Shown(next(self._ids), chat_id), **content)
        self._shown[shown.id] = shown
        return _as_message(shown)

    def _editmessagetext(self, chat_id, message_id, **content):
        return _as_message(self._fill(self._find(chat_id, message_id), **content))

    def _editmessagereplymarkup(self, chat_id, message_id, reply_markup=None):
        shown = self._find(chat_id, message_id)
        options = {"is_disabled": not shown.previews}
        return _as_message(self._fill(shown, shown.text, shown.entities, reply_markup, options))

    def _deletemessage(self, chat_id, message_id):
        self.delete(self._find(chat_id, message_id))
        return True

    def _find(self, chat, message):
        if message not in self._shown or self._shown[message].chat != chat:
            raise _bad("message to edit not found")
        return self._shown[message]

    def _fill(self, shown, text, entities=(), reply_markup=None, link_preview_options=None):
        if not text.strip():
            raise _bad("message text is empty")
        if len(units := text.encode("utf-16-le")) > 2 * 4096:
            raise _bad("message is too long")
        for entity in entities:
            start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
            try:
                is_whole = units[start:end].decode("utf-16-le") and end <= len(units)
            except UnicodeDecodeError:
                is_whole = False
            if not (is_whole and entity["type"] in STYLES):
                raise _bad("can't parse entities")
        rows = (reply_markup or {}).get("inline_keyboard", [])
        buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        if not all(1 <= len(data.encode()) <= 64 for data in buttons.values()):
            raise _bad("BUTTON_DATA_INVALID")
        content = (text, list(entities)[:100], buttons)
        if content == (shown.text, shown.entities, shown.buttons):
            raise _bad("message is not modified")
        shown.text, shown.entities, shown.buttons = content
        shown.previews = not (link_preview_options or {}).get("is_disabled")
        shown.history.append(text)
        return shown

    def _answercallbackquery(self, callback_query_id, text=""):
        if len(text) > 200:
            raise _bad("MESSAGE_TOO_LONG")
        self.answers[callback_query_id] = text
        return True

    def _sendchataction(self, chat_id, action):
        self.typing.append((chat_id, action))
        return True

    def _getfile(self, file_id):
        if file_id not in self._files:
            raise _bad("invalid file_id")
        if len(self._files[file_id]) > 20 << 20:
            raise _bad("file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"}

    def _getme(self):
        return BOT

    def _getwebhookinfo(self):
        return {"url": self.webhook, "has_custom_certificate": False, "pending_update_count": 0}

    def _deletewebhook(self):
        self.webhook = ""
        return True

    def _setmycommands(self, commands):
        if not all(c["command"].islower() and len(c["description"]) <= 256 for c in commands):
            raise _bad("BOT_COMMAND_INVALID")
        self.menu = [command["command"] for command in commands]
        return True


def _as_message(shown):
    chat = {"id": shown.chat, "type": "private"}
    return {"message_id": shown.id, "date": int(time.time()), "chat": chat, "text": shown.text}


@contextmanager
def on_loopback(application):
    """Serves on a thread of its own, and gives the URL."""
    runner = web.AppRunner(
        application, handler_cancellation=True, shutdown_timeout=0.01, access_log=None
    )
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(work):
        asyncio.run_coroutine_threadsafe(work, loop).result()

    run(runner.setup())
    run(web.TCPSite(runner, "127.0.0.1", 0).start())
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        run(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def running_bot_api(**options):
    api = BotApi(**options)
    with on_loopback(api.application()) as api.url:
        yield api
