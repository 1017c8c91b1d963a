"""Brings an agent onto this host, from its token and its blocks."""

import asyncio
from contextlib import closing

import attrs

from promus_core.chain import Chain, Ref
from promus_core.config import Config, Identity, read_toml_text
from promus_core.devnet import open_chain
from promus_core.errors import IdentityError, PromusError
from promus_core.identity.access import SYNC_LOCK, OpenStore, opened_store, unlock
from promus_core.identity.host_keys import HostKeys, load_keys
from promus_core.identity.syncing import SyncWork
from promus_core.identity.tokens import Token, descends_from, own_ref, read_token
from promus_core.locks import Locks
from promus_core.snapshot import Baseline, Progress, has_history, in_memory, shown_path
from promus_core.state import State
from promus_core.wallet import OperatorWallet, Wallet


@attrs.frozen
class Restored:
    """`network` and `identity` belong in `config.toml`. `files` counts the memory files fetched."""

    network: str
    identity: Identity
    files: int


async def restore(
    config: Config,
    ref: str,
    open_store: OpenStore,
    *,
    source_url: str | None = None,
    discard_local: bool = False,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
    progress: Progress | None = None,
) -> Restored:
    """Restore into a new folder, or over the same agent. It sends no transaction of its own.

    `source_url` is an IPFS gateway to read from before the configured store. With a
    `recovery_code` no wallet is asked.
    """
    wanted, folder = Ref.parse(ref, config), config.folder
    _require_same_agent(config, wanted)
    async with open_chain(config, wanted.chain_id) as chain:
        config = config.replace(network=chain.network.name)
        async with opened_store(config, open_store, source_url) as store:
            token = await read_token(chain, wanted)
            host = await unlock(config, chain, store, token, operator, recovery_code)
            folder.claim()
            async with Locks(folder.locks).hold(SYNC_LOCK):
                is_new = await _cache_keys(config, chain, token, host)
                try:
                    with closing(State(folder.state_file)) as state:
                        wallet = Wallet(host.keys.wallet, chain, state, config)
                        work = SyncWork(config, chain, wallet, store, host, progress)
                        await _take_published(work, discard_local)
                except PromusError:
                    if is_new and not has_history(folder):
                        folder.keys_file.unlink()  # so that the name is free for another agent
                    raise
        return Restored(chain.network.name, host.identity, work.pulled)


async def _take_published(work: SyncWork, discard_local: bool) -> None:
    await work.recover()
    token = await work.read_token()
    await work.check_history(token)
    changes = await work.changes()
    unsynced = [
        shown_path(slot, path)
        for slot, each in changes.items()
        for path in filter(in_memory, each.paths)
    ]
    if unsynced and not discard_local:
        raise IdentityError(
            f"This host has {len(unsynced)} unsynced change(s), such as {unsynced[0]!r}. "
            "Keep them with `promus sync`, or drop them with --discard-local."
        )
    await work.pull(token, changes, discard_local)


async def _cache_keys(config: Config, chain: Chain, token: Token, host: HostKeys) -> bool:
    """Says whether the folder had no agent before."""
    _require_same_agent(config, token.ref)
    cached = load_keys(config.folder)
    if cached and cached.keys != host.keys:
        # After a rekey it is the same agent. After a sale, or a devnet's reset, it is not.
        base = await asyncio.to_thread(Baseline.of, config.folder)
        if cached.operator != token.owner or not await descends_from(chain, token, base):
            raise _taken(config)
    if cached != host:
        host.save(config.folder)
    return cached is None and not config.folder.config_file.exists()


def _require_same_agent(config: Config, ref: Ref) -> None:
    folder = config.folder
    if cached := load_keys(folder):
        if cached.ref != ref:
            raise _taken(config)
    elif folder.is_ours and folder.config_file.exists():
        saved = config.with_toml(read_toml_text(folder.config_file))
        if saved.identity is None or own_ref(saved) != ref:
            raise _taken(config)


def _taken(config: Config) -> IdentityError:
    return IdentityError(
        f"{config.folder.root} holds a different agent. Restore under another --name."
    )
