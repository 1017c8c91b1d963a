"""An agent as the chain and the stores have it, whatever this host's folders hold."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import attrs

from promus_core.chain import Chain
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.errors import ChainError, ConfigError
from promus_core.identity.access import OpenStore, opened_store, unlock, vaults
from promus_core.identity.host_keys import HostKeys, load_keys
from promus_core.identity.replication import with_replicas
from promus_core.identity.timeline import Anchor
from promus_core.identity.tokens import Token, own_ref, read_token
from promus_core.naming import resolve_ref
from promus_core.snapshot import SLOTS, Progress, Vault, fold_path, in_memory, shown_path
from promus_core.storage import CheckedStore, Target
from promus_core.wallet import OperatorWallet


@attrs.frozen
class Published:
    """`store` also reads from the `replicas`, which are by their URLs."""

    config: Config
    chain: Chain
    token: Token
    host: HostKeys
    store: CheckedStore
    replicas: dict[str, Target]
    progress: Progress | None

    @property
    def vaults(self) -> dict[str, Vault]:
        return vaults(self.host.keys, self.store, self.progress)

    def report(self, doing: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(doing, done, total)

    async def time_of(self, anchor: Anchor | None = None) -> int:
        """By the chain's clock. With no anchor, the time of its latest block."""
        block = await self.chain.block(anchor.block if anchor else "latest")
        if block is None:
            raise ChainError("The RPC lacks a block that it named. Set PROMUS_RPC_URL to another.")
        return block.timestamp


@asynccontextmanager
async def open_published(
    config: Config,
    open_store: OpenStore,
    *,
    ref: str | None = None,
    source_url: str | None = None,
    operator: OperatorWallet | None = None,
    progress: Progress | None = None,
) -> AsyncIterator[Published]:
    """The agent at `ref`, or else the config's. The operator is asked only if keys are lacking."""
    wanted = own_ref(config) if ref is None else await resolve_ref(ref, config)
    async with open_chain(config, wanted.chain_id) as chain:
        config = config.replace(network=chain.network.name)
        async with (
            opened_store(config, open_store, source_url) as nearest,
            with_replicas(config, nearest) as (store, replicas),
        ):
            token, host = await read_token(chain, wanted), load_keys(config.folder)
            if host is None or (host.ref, host.agent) != (wanted, token.writer):
                host = await unlock(config, chain, store, token, operator)
            yield Published(config, chain, token, host, store, replicas, progress)


@attrs.frozen
class Selection:
    """A file, a folder or a partition, as the memory tools spell it. Empty, it is all memory."""

    path: str = ""

    @classmethod
    def parse(cls, text: str | None) -> "Selection":
        if text is None:
            return cls()
        names = [name for name in text.split("/") if name not in ("", ".")]
        if not names or names[0].lower() not in SLOTS or ".." in names:
            raise ConfigError(
                f"{text[:80]!r} is not in memory. Name a file, a folder or a partition, "
                "like user/prefs.md, agent/skills or user."
            )
        return cls(fold_path("/".join(names)))

    @property
    def slots(self) -> list[str]:
        return [self.path.partition("/")[0]] if self.path else list(SLOTS)

    def has(self, slot: str, path: str) -> bool:
        """Whether it covers this path of a snapshot. Case and accents' form make no difference."""
        return in_memory(path) and (
            not self.path or f"{fold_path(shown_path(slot, path))}/".startswith(f"{self.path}/")
        )
