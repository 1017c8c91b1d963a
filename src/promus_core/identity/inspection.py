"""Shows what is published for an agent, without touching its folder."""

import asyncio
from contextlib import suppress

import attrs

from promus_core.chain import AGENT_NFT, Chain, Ref, to_hex
from promus_core.config import Config, suggestion
from promus_core.crypto import cid_of
from promus_core.devnet import open_chain
from promus_core.errors import ConfigError, StorageError
from promus_core.identity.access import OpenStore, opened_store, unlock, vaults
from promus_core.identity.foreign import TYPESCRIPT, read_foreign
from promus_core.identity.keystore import KEYSTORE
from promus_core.identity.tokens import own_ref, read_token
from promus_core.snapshot import NO_HEAD, Entry, Progress, Vault, read_files, read_tree, shown_path
from promus_core.storage import CheckedStore
from promus_core.wallet import OperatorWallet

_SAMPLE_BYTES = 48
_LONGEST_TEXT = 1024 * 1024


@attrs.frozen
class FileView:
    """`text` is None for a file that is not UTF-8, or is above 1 MiB."""

    path: str
    size: int
    text: str | None


@attrs.frozen(kw_only=True)
class SlotView:
    """An empty slot has only its name.

    `size` and `sample`, which is ciphertext in hex, are those of the block that the token names.
    A raw view gives a `problem` in their place if it cannot get that block. Other views add the
    `files` of a memory slot, and the kinds of the keystore's `recipients`, but never a key.
    """

    name: str
    digest: str | None = None
    cid: str | None = None
    size: int | None = None
    sample: str | None = None
    problem: str | None = None
    files: tuple[FileView, ...] | None = None
    recipients: tuple[str, ...] | None = None


@attrs.frozen(kw_only=True)
class Inspection:
    """`standard` is "promus", or for another project's token, which has no `writer` or `version`,
    "erc-7857" or "promus-typescript".
    """

    ref: str
    network: str
    owner: str
    writer: str | None
    version: int | None
    slots: tuple[SlotView, ...]
    standard: str = "promus"


async def inspect(
    config: Config,
    ref: str | None,
    open_store: OpenStore,
    *,
    slot: str | None = None,
    raw: bool = False,
    source_url: str | None = None,
    operator: OperatorWallet | None = None,
    progress: Progress | None = None,
) -> Inspection:
    """Look at `ref`, or else at the config's agent. A `raw` view needs no key."""
    wanted = own_ref(config) if ref is None else Ref.parse(ref, config)
    async with open_chain(config, wanted.chain_id) as chain:
        config = config.replace(network=chain.network.name)
        async with opened_store(config, open_store, source_url) as store:
            if wanted.contract != AGENT_NFT.address:
                return await _inspect_foreign(chain, wanted, store, slot, raw)
            token = await read_token(chain, wanted)
            digests = _only(slot, [("keystore", token.keystore), *token.heads.items()])
            opened = None
            if not raw:
                host = await unlock(config, chain, store, token, operator)
                opened = vaults(host.keys, store, progress)
            views = [await _view(name, digest, store, opened) for name, digest in digests]
        return Inspection(
            ref=str(wanted),
            network=chain.network.name,
            owner=token.owner,
            writer=token.writer,
            version=token.position.version,
            slots=tuple(views),
        )


async def _inspect_foreign(
    chain: Chain, ref: Ref, store: CheckedStore, slot: str | None, raw: bool
) -> Inspection:
    token = await read_foreign(chain, ref)
    if not raw:
        raise ConfigError(f"{ref} is another project's token, under its own keys. Add --raw.")
    slots = _only(slot, token.slots)
    if token.standard == TYPESCRIPT:
        views = await asyncio.gather(*(_view(name, digest, store, None) for name, digest in slots))
    else:  # the standard does not say how a hash is made, or where its data is
        views = [SlotView(name=name, digest=to_hex(digest)) for name, digest in slots]
    return Inspection(
        ref=str(ref),
        network=chain.network.name,
        owner=token.owner,
        writer=None,
        version=None,
        slots=tuple(views),
        standard=token.standard,
    )


def _only(slot: str | None, slots: list[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
    names = [name for name, _ in slots]
    if slot is not None and slot not in names:
        raise ConfigError(f"There is no slot {slot!r}. {suggestion(slot, names)}")
    return [(name, digest) for name, digest in slots if slot in (None, name)]


async def _view(
    name: str, digest: bytes, store: CheckedStore, opened: dict[str, Vault] | None
) -> SlotView:
    if digest == NO_HEAD:
        return SlotView(name=name)
    view = SlotView(name=name, digest=to_hex(digest), cid=cid_of(digest))
    try:
        block = (await store.get([digest]))[digest]
    except StorageError as error:
        if opened:
            raise
        return attrs.evolve(view, problem=str(error))
    view = attrs.evolve(view, size=len(block), sample=block[-_SAMPLE_BYTES:].hex())
    if not opened:
        return view
    if name in opened:
        return attrs.evolve(view, files=await _files(opened[name], digest))
    kinds = tuple(each.kind for each in KEYSTORE.header(block).recipients)
    return attrs.evolve(view, recipients=kinds)


async def _files(vault: Vault, head: bytes) -> tuple[FileView, ...]:
    texts: dict[str, str] = {}

    def keep_text(entry: Entry, content: bytes) -> None:
        with suppress(UnicodeDecodeError):
            texts[entry.path] = content.decode()

    tree = await read_tree(vault, head)
    await read_files(
        vault, (each for each in tree.entries() if each.size <= _LONGEST_TEXT), keep_text
    )
    return tuple(
        FileView(shown_path(vault.slot, entry.path), entry.size, texts.get(entry.path))
        for entry in tree.entries()
    )
