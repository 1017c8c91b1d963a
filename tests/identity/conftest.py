import os
from contextlib import asynccontextmanager
from pathlib import Path

import attrs
import pytest

from promus_core.chain import AGENT_NFT, Ref
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.files import write_atomically
from promus_core.identity import mint, open_syncer, restore
from promus_core.snapshot import count_unsynced
from promus_core.storage import backend_name, open_ipfs, open_local
from promus_core.wallet import open_operator


def open_store(config):
    return {"local": open_local, "ipfs": open_ipfs}[backend_name(config)](config)


@attrs.define
class Host:
    """One machine, with a home of its own."""

    config: Config
    open_store = staticmethod(open_store)

    @property
    def ref(self):
        return self.config.identity.ref

    @property
    def memory(self):
        return self.config.folder.memory

    def write(self, files):
        self.config.folder.claim()
        for path, text in files.items():
            write_atomically(self.memory / path, text.encode())

    def files(self):
        found = (file for file in self.memory.rglob("[!.]*") if file.is_file())
        return {str(file.relative_to(self.memory)): file.read_text() for file in found}

    def unsynced(self):
        return count_unsynced(self.config.folder).files

    async def mint(self, **options):
        self.config = self.config.replace(identity=await mint(self.config, open_store, **options))
        return self.config.identity

    async def restore(self, ref, **options):
        restored = await restore(self.config.replace(network=None), ref, open_store, **options)
        self.config = self.config.replace(network=restored.network, identity=restored.identity)
        return restored

    async def sync(self, **options):
        async with open_syncer(self.config, open_store) as syncer:
            return await syncer.sync(**options)

    @asynccontextmanager
    async def operator(self):
        async with open_chain(self.config) as chain, open_operator(self.config, chain) as operator:
            yield operator

    async def as_owner(self, function, *arguments):
        async with self.operator() as operator:
            await operator.send(AGENT_NFT.call(function, *arguments))

    async def read(self, function, *arguments):
        async with open_chain(self.config) as chain:
            return await chain.read(AGENT_NFT.call(function, *arguments))

    async def record(self):
        return await self.read("agentOf", Ref.parse(self.ref).token)


@pytest.fixture
def new_host(tmp_path):
    def new_host(network="devnet"):
        home = tmp_path / f"home-{os.urandom(4).hex()}"
        return Host(Config(name="ada", home=home, embedded=False, network=network))

    return new_host


@pytest.fixture
def blocks(on_devnet):
    return Path(os.environ["PROMUS_DEVNET"]) / "blocks"


@pytest.fixture
async def first(on_devnet, new_host):
    host = new_host()
    host.write({"agent/persona.md": "kind", "user/prefs.md": "tea"})
    await host.mint()
    return host


@pytest.fixture
async def second(first, new_host):
    host = new_host()
    await host.restore(first.ref)
    return host
