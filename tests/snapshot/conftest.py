"""Hosts that share a block store, and a dict of heads in place of the chain."""

import pytest

from promus_core.crypto import BlockCipher, new_key
from promus_core.files import write_atomically
from promus_core.home import AgentFolder
from promus_core.snapshot import NO_HEAD, SLOTS, Position, Vault, WorkingCopy, count_unsynced
from promus_core.snapshot.paths import MARKER
from promus_core.storage import CheckedStore, LocalStore


class Host:
    def __init__(self, root, vaults, heads):
        self.folder = AgentFolder(root)
        self.memory = self.folder.memory
        self.copy = WorkingCopy(self.folder, vaults)
        self.heads = heads

    def write(self, files):
        for path, content in files.items():
            write_atomically(self.memory / path, content)

    def files(self):
        found = (file for file in self.memory.rglob("*") if file.is_file() and file.name != MARKER)
        return {str(file.relative_to(self.memory)): file.read_bytes() for file in found}

    def unsynced(self):
        return count_unsynced(self.folder)

    async def pull(self, **options):
        await self.copy.finish_pull()
        base = await self.copy.baseline()
        changes = await self.copy.changes(base)
        return await self.copy.pull(base, changes, self.heads, Position(), **options)

    async def sync(self):
        base = (await self.pull()).baseline
        draft = await self.copy.upload(base, await self.copy.changes(base))
        self.heads.update(draft.baseline.heads)
        await self.copy.confirm(draft.baseline, Position())
        return draft


@pytest.fixture
def keys():
    return {slot: new_key() for slot in SLOTS}


@pytest.fixture
def blocks(tmp_path):
    return tmp_path / "blocks"


@pytest.fixture
def vaults(keys, blocks):
    store = CheckedStore(LocalStore(blocks))
    return {slot: Vault(slot, BlockCipher(slot, key), store) for slot, key in keys.items()}


@pytest.fixture
def heads():
    return dict.fromkeys(SLOTS, NO_HEAD)


@pytest.fixture
def first(tmp_path, vaults, heads):
    return Host(tmp_path / "first", vaults, heads)


@pytest.fixture
def second(tmp_path, vaults, heads):
    return Host(tmp_path / "second", vaults, heads)
