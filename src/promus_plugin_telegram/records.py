"""What the bridge keeps on disk: letters not yet queued, and the messages that it has sent."""

import msgspec

from promus_core import Guest, PluginContext, Principal
from promus_core.clock import DAY, Clock
from promus_core.pairing import Pairing
from promus_core.state import State
from promus_plugin_telegram.settings import NAME

_SENT_KEPT_SECONDS = 7 * DAY

_SCHEMA = [
    [
        """CREATE TABLE telegram_letters (
            id INTEGER PRIMARY KEY AUTOINCREMENT, chat INTEGER NOT NULL, body BLOB NOT NULL
        )""",
        "CREATE INDEX telegram_letters_by_chat ON telegram_letters (chat)",
        """CREATE TABLE telegram_sent (
            key TEXT, chat INTEGER, part INTEGER, message INTEGER NOT NULL, digest BLOB NOT NULL,
            at REAL NOT NULL, PRIMARY KEY (key, chat, part)
        ) WITHOUT ROWID""",
        "CREATE INDEX telegram_sent_by_age ON telegram_sent (at)",
    ]
]


class Attachment(msgspec.Struct, frozen=True):
    file_id: str
    name: str
    media_type: str
    size: int


class Letter(msgspec.Struct, frozen=True, kw_only=True):
    """A message for the agent. With no `principal`, the bridge's own words for the chat."""

    key: str
    text: str
    principal: str | None = None
    attachment: Attachment | None = None
    album: str | None = None


class Records:
    """A private chat has its user's number, so `chat` stands for both."""

    def __init__(self, ctx: PluginContext) -> None:
        self._state = ctx.require(State)
        self._clock = ctx.require(Clock)
        self._pairing = ctx.require(Pairing)
        self._state.migrate("telegram", _SCHEMA)

    def principal(self, chat: int) -> Principal | None:
        return self._pairing.principal(NAME, str(chat))

    def chats_of(self, principal: Principal) -> list[int]:
        theirs = (each for each in self._pairing.admitted(NAME) if each.principal == principal)
        return [int(each.identity) for each in theirs if each.identity.isdecimal()]

    def store(self, chat: int, letter: Letter) -> None:
        sql = "INSERT INTO telegram_letters VALUES (NULL, ?, ?)"
        self._state.execute(sql, (chat, msgspec.json.encode(letter)))

    def letters(self, chat: int) -> list[Letter]:
        """The oldest first."""
        sql = "SELECT body FROM telegram_letters WHERE chat = ? ORDER BY id"
        rows = self._state.execute(sql, (chat,))
        return [msgspec.json.decode(body, type=Letter) for (body,) in rows]

    def chats_with_letters(self) -> list[int]:
        return [
            chat for (chat,) in self._state.execute("SELECT DISTINCT chat FROM telegram_letters")
        ]

    def discard(self, chat: int, letter: Letter) -> bool:
        """False if it has gone already."""
        sql = "DELETE FROM telegram_letters WHERE chat = ? AND body = ? RETURNING 1"
        return bool(self._state.execute(sql, (chat, msgspec.json.encode(letter))))

    def sent(self, key: str, chat: int) -> dict[int, tuple[int, bytes]]:
        """For each part of a text, the message that shows it and a digest of what it shows."""
        sql = "SELECT part, message, digest FROM telegram_sent WHERE key = ? AND chat = ?"
        return {
            part: (sent, digest) for part, sent, digest in self._state.execute(sql, (key, chat))
        }

    def note_sent(self, key: str, chat: int, part: int, message: int, digest: bytes) -> None:
        now = self._clock.now()
        with self._state.transaction():
            self._state.execute(
                "DELETE FROM telegram_sent WHERE at < ?", (now - _SENT_KEPT_SECONDS,)
            )
            sql = "REPLACE INTO telegram_sent VALUES (?, ?, ?, ?, ?, ?)"
            self._state.execute(sql, (key, chat, part, message, digest, now))

    def release(self, key: str, chat: int, first_part: int = 0) -> None:
        """Leave those messages as they are. What is next shown under the key is sent anew."""
        sql = "DELETE FROM telegram_sent WHERE key = ? AND chat = ? AND part >= ?"
        self._state.execute(sql, (key, chat, first_part))

    def forget(self, principal: Principal) -> None:
        if isinstance(principal, Guest) and principal.id.startswith(f"{NAME}:"):
            chat = principal.id.removeprefix(f"{NAME}:")
            self._state.execute("DELETE FROM telegram_letters WHERE chat = ?", (chat,))
            self._state.execute("DELETE FROM telegram_sent WHERE chat = ?", (chat,))

    def clear(self) -> None:
        self._state.execute("DELETE FROM telegram_letters")
        self._state.execute("DELETE FROM telegram_sent")


def session_of(chat: int) -> str:
    return f"{NAME}:{chat}"
