"""The operator's notes a page at a time, for front ends."""

import attrs

from promus_core.errors import NoteError
from promus_core.memory import Memory, NoteInfo
from promus_core.memory.paths import PARTITIONS
from promus_core.memory.tables import _INFO, Tables, _info

__all__ = ["NotePage", "list_notes"]


@attrs.frozen
class NotePage:
    notes: list[NoteInfo]
    total: int


def list_notes(memory: Memory, partition: str = "", start: int = 0, limit: int = 50) -> NotePage:
    """The notes of one partition, or of both, in order of path."""
    if partition and partition not in PARTITIONS:
        raise NoteError(f"There is no partition {partition[:40]!r}. Choose user or agent.")
    shelves = (partition,) if partition else PARTITIONS
    sql = f"""SELECT {_INFO} FROM notes WHERE shelf IN ({",".join("?" * len(shelves))})
        ORDER BY path LIMIT ? OFFSET ?"""

    def read(tables: Tables) -> NotePage:
        rows = tables.execute(sql, (*shelves, limit, start))
        return NotePage([_info(*row) for row in rows], sum(map(tables.count, shelves)))

    return memory._catalog.query(read)
