"""What this host last learnt of each place that keeps its blocks. Reading it asks no server."""

from pathlib import Path

import attrs
import msgspec

from promus_core.config import Config
from promus_core.home import AgentFolder
from promus_core.redaction import redact
from promus_core.snapshot.baseline import Baseline, load, record_path, save
from promus_core.snapshot.changes import disk_errors
from promus_core.storage import BlockStore, digest_of, is_on_this_machine, replicas_of

_OWN_STORE = "own"  # it has a record only while it is known to lack something


class CopyRecord(msgspec.Struct):
    """`tops` are the keystore and the roots of the last `version` that was seen there whole.

    `held` are the blocks known to be there, of the newest version that was sent.
    """

    version: int | None = None
    tops: frozenset[bytes] = frozenset()
    held: set[bytes] = set()
    problem: str | None = None
    behind_since: float | None = None
    stalled_at: float | None = None
    verified_at: float | None = None

    @classmethod
    def of(cls, folder: AgentFolder, name: str) -> "CopyRecord":
        with disk_errors():
            return load(_file(folder, name), cls) or cls()

    def mark_whole(self, version: int, tops: frozenset[bytes]) -> None:
        self.version, self.tops = version, tops
        self.problem = self.behind_since = self.stalled_at = None

    def forget(self) -> None:
        self.version, self.tops, self.held = None, frozenset(), set()

    def save(self, folder: AgentFolder, name: str) -> None:
        with disk_errors():
            save(_file(folder, name), self)


@attrs.frozen(kw_only=True)
class Copy:
    """It is `current` if it held all of the last sync when this host last looked.

    `version` is the newest that it is known to have held whole.
    """

    location: str
    on_this_machine: bool
    current: bool
    version: int | None
    problem: str | None = None
    verified_at: float | None = None


def known_copies(
    config: Config, base: Baseline, own: BlockStore, keystore: bytes | None = None
) -> tuple[Copy, ...]:
    """The own store, and then each replica. Pass the token's `keystore` if it is known."""
    problem = own_store_problem(config.folder)
    is_whole = bool(base.roots) and problem is None
    copies = [
        Copy(
            location=own.location,
            on_this_machine=own.on_this_machine,
            current=is_whole,
            version=base.position.version if is_whole else None,
            problem=problem,
        )
    ]
    needed = {*base.roots, *filter(None, [keystore])}
    for replica in replicas_of(config, own):
        record = CopyRecord.of(config.folder, replica.url)
        copies.append(
            Copy(
                location=redact(replica.url),
                on_this_machine=is_on_this_machine(replica.url),
                current=bool(base.roots) and needed <= record.tops,
                version=record.version,
                problem=record.problem,
                verified_at=record.verified_at,
            )
        )
    return tuple(copies)


def own_store_problem(folder: AgentFolder) -> str | None:
    return CopyRecord.of(folder, _OWN_STORE).problem


def note_own_store(folder: AgentFolder, problem: str | None) -> None:
    if problem:
        CopyRecord(problem=problem).save(folder, _OWN_STORE)
    else:
        with disk_errors():
            _file(folder, _OWN_STORE).unlink(missing_ok=True)


def _file(folder: AgentFolder, name: str) -> Path:
    return record_path(folder, f"copy-{digest_of(name.encode()).hex()[:16]}")
