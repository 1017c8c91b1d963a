"""What travels: a new snapshot of the agent partition, under a key that opens nothing else."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated

import attrs
import msgspec

from promus_core import crypto
from promus_core.chain import Chain, Ref
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.errors import IdentityError
from promus_core.files import make_private_folder
from promus_core.home import AgentFolder
from promus_core.identity.envelope import Envelope
from promus_core.locks import Locks
from promus_core.snapshot import Baseline, Progress, Vault, WorkingCopy, disk_errors, shown_path
from promus_core.storage import CheckedStore

SLOT = "agent"

_Bytes32 = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
_CONFLICT_COPY = re.compile(r"\.conflict-[0-9a-f]{8}")


@attrs.frozen(repr=False)
class Bundle:
    ref: str
    key: _Bytes32
    head: _Bytes32


BUNDLE = Envelope("bundle", Bundle)


@attrs.frozen
class TravellingFile:
    """`path` is as the memory tools spell it. `threat` is what the receiver's scan found."""

    path: str
    size: int
    executable: bool
    threat: str | None = None


def bundle_vault(key: bytes, store: CheckedStore, progress: Progress | None) -> dict[str, Vault]:
    return {SLOT: Vault(SLOT, crypto.BlockCipher(SLOT, key), store, progress)}


@asynccontextmanager
async def staging(config: Config, ref: Ref) -> AsyncIterator[Config]:
    """An empty, throwaway agent. What is reviewed in its folder is what is then sealed."""
    name = f"handover-{ref.chain_id}-{ref.token}"
    stage = Config(name=name, home=config.home / "operator")
    root = stage.folder.root

    def clear() -> None:
        with disk_errors(), suppress(FileNotFoundError):
            shutil.rmtree(root)

    async with Locks(stage.home / "locks").hold(name):
        clear()  # of what a crash left
        try:
            stage.folder.claim()
            make_private_folder(stage.folder.memory / SLOT)
            yield stage
        finally:
            clear()


async def stage_partition(source: AgentFolder, stage: AgentFolder) -> tuple[list[str], list[str]]:
    """Copy what a sync would publish of the agent partition. Gives the paths taken, and left."""
    copy = WorkingCopy(source, {})
    await copy.finish_pull()
    base = await copy.baseline()
    changes = (await copy.changes(base))[SLOT]
    if changes.lost:
        raise IdentityError(
            f"This host has lost {shown_path(SLOT, changes.lost[0])!r}. Run `promus sync` first."
        )
    present = (base.slots[SLOT].stamps.keys() | changes.written) - set(changes.deleted)
    paths = sorted(shown_path(SLOT, path) for path in present)
    taken = [path for path in paths if not _CONFLICT_COPY.search(path)]  # those are history
    await asyncio.to_thread(copy_files, taken, source.memory, stage.memory)
    return taken, sorted(set(paths) - set(taken))


def copy_files(paths: Iterable[str], source: Path, target: Path) -> None:
    with disk_errors():
        for path in paths:
            make_private_folder((target / path).parent)
            shutil.copy(source / path, target / path, follow_symlinks=False)


def describe(stage: AgentFolder, path: str) -> TravellingFile:
    status = (stage.memory / path).lstat()
    return TravellingFile(path, status.st_size, bool(status.st_mode & 0o100))


async def upload(stage: AgentFolder, vaults: dict[str, Vault]) -> Baseline:
    draft = await WorkingCopy(stage, vaults).upload_everything()
    if draft.refused:
        raise IdentityError(
            f"{draft.refused[0]} cannot travel, so nothing was sent. Rename it, or move it away."
        )
    return draft.baseline


async def chain_time(chain: Chain) -> int:
    return int(await chain.now(Clock()))
