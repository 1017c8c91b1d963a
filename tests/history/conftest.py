import os
from pathlib import Path

import attrs
import pytest

from promus_core import Config, Runtime, create_agent, restore_agent
from promus_core.chain import AGENT_NFT, Ref
from promus_core.config_file import edit_config
from promus_core.devnet import Devnet, open_chain
from promus_core.files import write_atomically
from promus_core.identity import open_syncer
from promus_core.identity.tokens import read_token
from promus_core.plugins import Plugins
from promus_core.wallet import open_operator


@attrs.define
class Host:
    config: Config

    @property
    def ref(self):
        return self.config.identity.ref

    def write(self, files):
        """None deletes a file."""
        for path, text in files.items():
            if text is None:
                (self.config.folder.memory / path).unlink()
            else:
                write_atomically(self.config.folder.memory / path, text.encode())

    def files(self):
        memory = self.config.folder.memory
        found = (file for file in memory.rglob("[!.]*") if file.is_file())
        texts = {str(file.relative_to(memory)): file.read_text() for file in found}
        return {path: text for path, text in texts.items() if not path.endswith("MEMORY.md")}

    def use_replicas(self, *replicas):
        def change(document):
            document["storage"]["replicas"] = list(replicas)

        self.config = edit_config(self.config, change)

    def syncer(self):
        return open_syncer(self.config, Plugins(self.config).open_store)

    async def sync(self, files=None):
        self.write(files or {})
        async with self.syncer() as syncer:
            return await syncer.sync()

    async def publish(self, files):
        await self.sync(files)
        return (await self.token()).position.version

    async def token(self):
        async with open_chain(self.config) as chain:
            return await read_token(chain, Ref.parse(self.ref))

    async def status(self):
        async with Runtime(self.config, auto_sync=False) as agent:
            return await agent.status()

    async def anchor(self, user_head):
        """Publish any digest as the user slot's head, as a thief can."""
        token = await self.token()
        agent, user = token.heads.values()
        call = AGENT_NFT.call("advanceHeads", token.ref.token, agent, user, agent, user_head)
        async with open_chain(self.config) as chain, open_operator(self.config, chain) as operator:
            await operator.send(call)


@pytest.fixture
def create(on_devnet):
    async def create(name="ada", **storage):
        return Host(await create_agent(name, plugins=(), settings={"storage": storage}))

    return create


@pytest.fixture
def restore(tmp_path):
    async def restore(host, source_url=None, **storage):
        options = {"plugins": (), "settings": {"storage": storage}, "source_url": source_url}
        return Host(await restore_agent(host.ref, home=tmp_path / os.urandom(4).hex(), **options))

    return restore


@pytest.fixture
async def host(create):
    return await create()


@pytest.fixture
def blocks(on_devnet):
    return Path(os.environ["PROMUS_DEVNET"]) / "blocks"


@pytest.fixture
def wait_days(blocks):
    async def wait_days(days):
        async with Devnet(blocks.parent) as devnet:
            await devnet.advance(days * 86_400)

    return wait_days
