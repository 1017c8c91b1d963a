"""The owner's changes to an agent's keys: a recovery code, or all new keys."""

import asyncio

import attrs

from promus_core.chain import Ref
from promus_core.config import Config, Identity
from promus_core.errors import IdentityError, StorageError
from promus_core.identity.access import (
    SYNC_LOCK,
    OpenStore,
    require_owner,
    unlock,
    vaults,
)
from promus_core.identity.host_keys import HostKeys, load_keys
from promus_core.identity.owning import Errand, Review, open_errand, setup_for
from promus_core.identity.recipients import Recipients, new_recipients, recovery_public_key
from promus_core.identity.recovery import new_recovery_code
from promus_core.identity.timeline import find_version
from promus_core.identity.tokens import own_ref
from promus_core.locks import Locks
from promus_core.snapshot import Baseline, Progress, read_files, read_tree
from promus_core.storage import digest_of
from promus_core.wallet import OperatorWallet


@attrs.frozen(repr=False)
class Recovery:
    """`replaces` says whether there was an earlier code. `tx` is None until it is sent."""

    ref: str
    code: str
    replaces: bool
    tx: str | None = None


@attrs.frozen(kw_only=True)
class Rotation:
    """`version` is the one whose memory is kept, of the `newest` that the token has.

    `seen` is the last that this host synced, or 0. A thief may have published any after it.
    """

    ref: str
    network: str
    version: int
    newest: int
    seen: int
    gas_money_wei: int


@attrs.frozen
class Rekeyed:
    identity: Identity
    version: int
    tx: str


async def add_recovery(
    config: Config,
    open_store: OpenStore,
    *,
    operator: OperatorWallet | None = None,
    review: Review[Recovery] = None,
) -> Recovery:
    """Make a code that unlocks the agent, in place of any earlier one."""
    async with open_errand(config, own_ref(config), open_store, operator) as errand:
        token = errand.token
        require_owner(token, errand.operator)
        old = await unlock(errand.config, errand.chain, errand.store, token, errand.operator)
        recipients = Recipients.of(old.keystore)
        recovery = Recovery(str(token.ref), new_recovery_code(), recipients.recovery is not None)
        recipients = attrs.evolve(recipients, recovery=recovery_public_key(recovery.code))
        keystore = (await errand.store_keystore(old.keys, recipients)).keystore
        if review:
            await review(recovery)
        async with Locks(config.folder.locks).hold(SYNC_LOCK):
            receipt = await errand.send("setKeystore", token.keystore, digest_of(keystore))
            attrs.evolve(old, keystore=keystore).save(config.folder)
    return attrs.evolve(recovery, tx=receipt.hash)


async def rekey(
    config: Config,
    ref: Ref,
    open_store: OpenStore,
    *,
    version: int | None = None,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
    review: Review[Rotation] = None,
    progress: Progress | None = None,
) -> Rekeyed:
    """Replace every key, keeping the memory of `version` or else the newest, in one transaction.

    It caches the new keys in the config's folder, which may be empty, and touches no memory there.
    """
    async with open_errand(config, ref, open_store, operator) as errand:
        token, network = errand.token, errand.chain.network
        require_owner(token, errand.operator)
        old, heads, kept = await _starting_point(errand, version, recovery_code)
        await _require_readable(errand, old, heads, kept, progress)
        if review:
            base = await asyncio.to_thread(Baseline.of, config.folder)
            await review(
                Rotation(
                    ref=str(ref),
                    network=network.name,
                    version=kept,
                    newest=token.position.version,
                    seen=base.position.version,
                    gas_money_wei=network.gas_money,
                )
            )
        recovery = Recipients.of(old.keystore).recovery
        recipients = await new_recipients(errand.chain, errand.operator, ref.contract, recovery)
        host = await errand.store_keystore(old.keys.rotated(), recipients)
        setup = setup_for(config, host, heads)
        async with Locks(config.folder.locks).hold(SYNC_LOCK):
            receipt = await errand.send("rekey", setup, value=network.gas_money)
            host.save(config.folder)
    return Rekeyed(host.identity, kept, receipt.hash)


async def _starting_point(
    errand: Errand, version: int | None, recovery_code: str | None
) -> tuple[HostKeys, dict[str, bytes], int]:
    """The keys to retire, and the heads to keep with their version."""
    token, folder = errand.token, errand.config.folder
    cached = load_keys(folder)
    if cached and cached.ref != token.ref:
        raise IdentityError(f"{folder.root} holds a different agent. Give another --name.")
    if token.writer is None and cached and cached.operator == token.owner and version is None:
        # It went away, say to an escrow, and came back. This host still knows what was cleared.
        base = await asyncio.to_thread(Baseline.of, folder)
        return cached, base.heads, base.position.version
    old = await unlock(
        errand.config, errand.chain, errand.store, token, errand.operator, recovery_code
    )
    if version is None:
        return old, token.heads, token.position.version
    return old, (await find_version(errand.chain, token, version)).heads, version


async def _require_readable(
    errand: Errand, old: HostKeys, heads: dict[str, bytes], version: int, progress: Progress | None
) -> None:
    """Whoever stole the wallet key may have anchored anything."""
    try:
        for slot, vault in vaults(old.keys, errand.store, progress).items():
            tree = await read_tree(vault, heads[slot])
            await read_files(vault, tree.entries(), lambda _entry, _content: None)
    except StorageError as error:
        raise IdentityError(
            f"Version {version} cannot be read, so no key was changed. If a thief published it, "
            f"name an earlier one with --from VERSION. {error}"
        ) from error
