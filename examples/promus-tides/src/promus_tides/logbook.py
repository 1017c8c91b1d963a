import sqlite3
from collections.abc import Collection, Mapping
from pathlib import Path


class Logbook:
    """Keeps an agent's blocks in one file. They are ciphertext, and Promus checks each read."""

    on_this_machine = True

    def __init__(self, path: Path) -> None:
        self.location = str(path)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._sql = sqlite3.connect(path)
        self._sql.execute("CREATE TABLE IF NOT EXISTS blocks (digest PRIMARY KEY, data)")

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        with self._sql:
            self._sql.executemany("REPLACE INTO blocks VALUES (?, ?)", blocks.items())

    async def get(self, digests: Collection[bytes]) -> Mapping[bytes, bytes]:
        query = "SELECT digest, data FROM blocks WHERE digest = ?"
        return dict(row for digest in digests for row in self._sql.execute(query, (digest,)))

    async def aclose(self) -> None:
        self._sql.close()
