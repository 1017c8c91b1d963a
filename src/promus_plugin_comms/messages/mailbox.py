"""The messages that this host has seen."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

import attrs
import msgspec

from promus_core import Peer
from promus_core.clock import DAY
from promus_core.state import State
from promus_plugin_comms.directory import Party
from promus_plugin_comms.formats import Pointer

_COLUMNS = """number, peer, outgoing, id, at, block, depth, iif(dropped, 'dropped', status), text,
    files, problem"""
_WAITING = "woke_at IS NULL AND NOT dropped"


class Status(StrEnum):
    SENT = "sent"
    RECEIVED = "received"
    FETCHING = "fetching"
    """Its blocks have not turned up yet."""
    REJECTED = "rejected"
    DROPPED = "dropped"
    """A reorganisation took it off the chain."""


@attrs.frozen
class Message:
    """`peer` is the other agent, as `REF#TENURE`. `at` is when this host sent or opened it."""

    number: int
    peer: str
    outgoing: bool
    id: bytes
    at: float
    block: int
    depth: int
    status: Status
    text: str | None
    files: tuple[str, ...]
    problem: str | None

    @property
    def principal(self) -> Peer:
        ref, _, tenure = self.peer.rpartition("#")
        return Peer(ref, int(tenure))


class Sealed(NamedTuple):
    token: int
    tenure: int
    block: int
    place: int
    data: bytes | None


class Mailbox:
    def __init__(self, state: State) -> None:
        self._state = state

    def add_sealed(self, logs: Iterable[tuple[int, int, int, int, bytes | None]]) -> None:
        """Each has the fields of a `Sealed`."""
        self._state.execute_many("INSERT OR IGNORE INTO comms_sealed VALUES (?, ?, ?, ?, ?)", logs)

    def sealed(self, sender: Party, limit: int, *, newest: bool = False) -> list[Sealed]:
        order = "block DESC, place DESC" if newest else "block, place"
        sql = f"SELECT * FROM comms_sealed WHERE token = ? AND tenure = ? ORDER BY {order} LIMIT ?"
        return [Sealed(*row) for row in self._state.execute(sql, (*sender, limit))]

    def sealed_senders(self) -> list[tuple[Party, int]]:
        """Each with its count, the latest to write first."""
        sql = """SELECT token, tenure, count(*) FROM comms_sealed
            GROUP BY 1, 2 ORDER BY max(block) DESC"""
        return [(Party(token, tenure), count) for token, tenure, count in self._state.execute(sql)]

    def remove_sealed(self, sealed: Sealed) -> None:
        sql = "DELETE FROM comms_sealed WHERE (token, tenure, block, place) = (?, ?, ?, ?)"
        self._state.execute(sql, sealed[:4])

    def discard_sealed(self, sender: Party) -> None:
        self._state.execute("DELETE FROM comms_sealed WHERE token = ? AND tenure = ?", sender)

    def rewind(self, block: int) -> None:
        """Opened messages are only marked, so that one which is mined again wakes nobody twice."""
        self._state.execute("DELETE FROM comms_sealed WHERE block >= ?", (block,))
        sql = "UPDATE comms_messages SET dropped = 1 WHERE block >= ? AND NOT outgoing"
        self._state.execute(sql, (block,))

    def add(
        self,
        peer: Peer,
        id: bytes,
        status: Status,
        *,
        at: float,
        block: int,
        depth: int = 0,
        text: str | None = None,
        files: Sequence[str] = (),
        pointer: Pointer | None = None,
        problem: str | None = None,
    ) -> None:
        """A message that is here already stays as it is, unless it had been dropped."""
        woke_at = None if status in (Status.RECEIVED, Status.FETCHING) else 0
        heading = (peer.key, status is Status.SENT, id, at, block, depth, status)
        body = (text, msgspec.json.encode(files), pointer and msgspec.msgpack.encode(pointer))
        self._state.execute(
            """INSERT INTO comms_messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, 0)
            ON CONFLICT DO UPDATE SET dropped = 0, block = excluded.block WHERE dropped""",
            (*heading, *body, problem, woke_at),
        )

    def sent(self, peer: Peer, id: bytes) -> Message:
        return self._select("peer = ? AND outgoing = 1 AND id = ?", peer.key, id)[0]

    def latest(self, limit: int, ref: str | None) -> list[Message]:
        """Oldest first."""
        pattern = f"peer:{ref or '*'}#*"
        return self._select("peer GLOB ? ORDER BY number DESC LIMIT ?", pattern, limit)[::-1]

    def unfetched(self, peer: Peer, now: float, limit: int) -> list[Message]:
        """Those that have been tried least lately come first."""
        condition = f"{_WAITING} AND peer = ? AND status = 'fetching' AND retry_at <= ?"
        return self._select(f"{condition} ORDER BY retry_at, number LIMIT ?", peer.key, now, limit)

    def pointer(self, message: Message) -> Pointer | None:
        """None once it has been fetched."""
        sql = "SELECT pointer FROM comms_messages WHERE number = ?"
        stored = self._state.value(sql, (message.number,))
        return msgspec.msgpack.decode(stored, type=Pointer) if stored else None

    def fetched(self, message: Message, text: str, files: Sequence[str]) -> None:
        changes = "status = 'received', pointer = NULL, problem = NULL, text = ?, files = ?"
        self._update(message.number, changes, text, msgspec.json.encode(files))

    def postpone(self, message: Message, problem: str, retry_at: float) -> None:
        self._update(message.number, "problem = ?, retry_at = ?", problem, retry_at)

    def reject(self, message: Message, problem: str) -> None:
        changes = "status = 'rejected', pointer = NULL, woke_at = 0, problem = ?"
        self._update(message.number, changes, problem)

    def note_problem(self, number: int, problem: str) -> None:
        self._update(number, "problem = ?", problem)

    def waiting_peers(self) -> set[str]:
        """The keys of those with a message that has yet to be fetched or to wake the model."""
        sql = f"SELECT DISTINCT peer FROM comms_messages WHERE {_WAITING}"
        return {key for (key,) in self._state.execute(sql)}

    def unwoken(self, peer: Peer, limit: int) -> list[Message]:
        condition = f"{_WAITING} AND peer = ? AND status = 'received' ORDER BY number LIMIT ?"
        return self._select(condition, peer.key, limit)

    def wakes_in_a_day(self, peer: Peer, now: float) -> int:
        sql = "SELECT count(*) FROM comms_messages WHERE woke_at > ? AND peer = ?"
        return int(self._state.value(sql, (now - DAY, peer.key)))

    def mark_woken(self, message: Message, at: float) -> None:
        self._update(message.number, "woke_at = ?", at)

    def never_wake(self, message: Message, why: str) -> None:
        self._update(message.number, "woke_at = 0, problem = ?", why)

    def _update(self, number: int, changes: str, *values: object) -> None:
        sql = f"UPDATE comms_messages SET {changes} WHERE number = ?"
        self._state.execute(sql, (*values, number))

    def _select(self, condition: str, *values: object) -> list[Message]:
        sql = f"SELECT {_COLUMNS} FROM comms_messages WHERE {condition}"
        return [
            Message(
                number,
                peer.removeprefix("peer:"),
                bool(outgoing),
                id,
                at,
                block,
                depth,
                Status(status),
                text,
                tuple(msgspec.json.decode(files)),
                problem,
            )
            for number, peer, outgoing, id, at, block, depth, status, text, files, problem in (
                self._state.execute(sql, values)
            )
        ]
