"""The receiver's side. It keeps no state: their wallet, the offer and the stores are enough."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

import attrs

from promus_core.chain import AGENT_NFT, ZERO_ADDRESS, Ref
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.errors import IdentityError
from promus_core.home import AgentFolder
from promus_core.identity.access import OpenStore, operator_or_default, unclaimed, vaults
from promus_core.identity.envelope import UNLOCK
from promus_core.identity.handover.bundle import (
    BUNDLE,
    SLOT,
    Bundle,
    TravellingFile,
    bundle_vault,
    chain_time,
    copy_files,
    describe,
    staging,
    upload,
)
from promus_core.identity.handover.code import NO_SALT, HandoverCode
from promus_core.identity.handover.gateway import HintedGateway
from promus_core.identity.host_keys import load_keys
from promus_core.identity.keystore import Keys
from promus_core.identity.owning import Errand, Review, open_errand, setup_for
from promus_core.identity.recipients import ask_unlock_key, new_recipients, recovery_public_key
from promus_core.identity.recovery import recovery_key
from promus_core.identity.signatures import is_signed_by
from promus_core.identity.tokens import read_token
from promus_core.safe_http import SafeHttp
from promus_core.snapshot import Baseline, Position, Progress, WorkingCopy, shown_path
from promus_core.storage import CheckedStore, open_gateway
from promus_core.wallet import OperatorWallet

_CODE_SECONDS = 30 * 24 * 3600
_QUARANTINE = "quarantine"

Scan = Callable[[str, Path], str | None]
"""Says what is suspect about a file, given its path in memory and its place on disk."""


@attrs.frozen(kw_only=True)
class Arrival:
    """An opened bundle, whose files can be read in `folder` for as long as the review lasts."""

    ref: str
    network: str
    seller: str | None
    files: tuple[TravellingFile, ...]
    folder: Path
    gas_money_wei: int


@attrs.frozen
class Received:
    """`tx` is None if an earlier run had accepted. Files with a threat are in `quarantine`."""

    tx: str | None
    files: tuple[TravellingFile, ...] = ()
    quarantine: Path | None = None


async def request(
    config: Config,
    ref: Ref,
    *,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
) -> HandoverCode:
    """It sends nothing. `recovery_code` is used only if the wallet could never open a bundle."""
    _require_genuine(ref)
    recovery = recovery_public_key(recovery_code)
    async with open_chain(config, ref.chain_id) as chain:
        token = await read_token(chain, ref)
        async with operator_or_default(config, chain, operator) as signer:
            if token.writer and signer.address == token.owner:
                raise IdentityError(
                    f"{ref} already belongs to {signer.address}. Use the receiver's wallet, "
                    f"or bring the agent here with `promus restore {ref}`."
                )
            recipients = await new_recipients(chain, signer, ref.contract, recovery)
            key = recipients.unlock or recipients.recovery
            assert key
            salt = recipients.salt if recipients.unlock else NO_SALT
            expires = await chain_time(chain) + _CODE_SECONDS
            code = HandoverCode(ref, signer.address, salt, key, expires)
            signature = await signer.sign_typed_data(code.message)
        if not await is_signed_by(chain, code.receiver, code.message, signature):
            raise IdentityError(
                f"The wallet's signature is not valid for {code.receiver}. "
                "If it is a contract wallet, deploy it on this network first."
            )
    return attrs.evolve(code, signature=signature)


async def accept(
    config: Config,
    ref: Ref,
    open_store: OpenStore,
    scan: Scan,
    *,
    start_with: Callable[[Config], None] | None = None,
    source_url: str | None = None,
    http: SafeHttp | None = None,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
    review: Review[Arrival] = None,
    progress: Progress | None = None,
) -> Received:
    """Publish the offer's files under all-new keys, take the token, and cache the keys.

    A restore then brings the files to the config's folder. With `start_with`, which writes a first
    memory, it claims an unclaimed token and needs no offer.
    """
    _require_genuine(ref)
    recovery = recovery_public_key(recovery_code)
    async with (
        open_errand(config, ref, open_store, operator) as errand,
        staging(config, ref) as blank,
    ):
        token, network, folder = errand.token, errand.chain.network, config.folder
        stage = blank.folder
        if token.writer and token.owner == errand.operator.address:
            return Received(None)
        if load_keys(folder) or folder.config_file.exists():
            raise IdentityError(f"{folder.root} holds an agent. Accept under another --name.")
        standing, files = None, tuple[TravellingFile, ...]()
        if start_with is None:
            standing = await _standing_offer(errand)
            async with _sources(errand, standing["gatewayHint"], source_url, http) as store:
                bundle = await _open_bundle(errand, store, standing["bundleDigest"], recovery_code)
                copy = WorkingCopy(stage, bundle_vault(bundle.key, store, progress))
                files = await _fetch(copy, stage, bundle, scan)
        elif token.owner == errand.operator.address:
            start_with(blank)
        else:
            raise IdentityError(f"{ref} belongs to {token.owner}. Ask them for an offer.")
        if review:
            await review(
                Arrival(
                    ref=str(ref),
                    network=network.name,
                    seller=standing["from"] if standing else None,
                    files=files,
                    folder=stage.memory / SLOT,
                    gas_money_wei=network.gas_money,
                )
            )
        recipients = await new_recipients(errand.chain, errand.operator, ref.contract, recovery)
        quarantine = _set_aside([file.path for file in files if file.threat], stage, folder)
        host = await errand.store_keystore(Keys.generate(), recipients)
        published = await upload(stage, vaults(host.keys, errand.store, progress))
        setup = setup_for(config, host, published.heads)
        call = ("accept", standing["id"], setup) if standing else ("rekey", setup)
        receipt = await errand.send(*call, value=network.gas_money)
        host.save(folder)
    return Received(receipt.hash, files, quarantine)


def _require_genuine(ref: Ref) -> None:
    if ref.contract != AGENT_NFT.address:
        raise IdentityError(
            f"{ref.contract} is not Promus's contract, so nothing says that its seller would "
            f"lose control. Check the reference: it should name {AGENT_NFT.address}."
        )


async def _standing_offer(errand: Errand) -> dict[str, Any]:
    token, address = errand.token, errand.operator.address
    standing: dict[str, Any] = await errand.read("offerOf")
    if standing["to"] == address:
        if standing["deadline"] < await chain_time(errand.chain):
            raise IdentityError(f"The offer has expired. Ask {standing['from']} for a new one.")
        return standing
    if token.owner == address:
        raise await unclaimed(errand.chain, token)
    found = "no offer" if standing["to"] == ZERO_ADDRESS else f"an offer for {standing['to']}"
    raise IdentityError(
        f"{token.ref} has {found}, and the operator here is {address}. Run `promus handover "
        f"request {token.ref}`, and have {token.owner} run `promus handover offer CODE`."
    )


@asynccontextmanager
async def _sources(
    errand: Errand, hint: str, source_url: str | None, http: SafeHttp | None
) -> AsyncIterator[CheckedStore]:
    """The receiver's own store comes last, since a node searches long for what it lacks."""
    async with AsyncExitStack() as exits:
        stores = []
        if source_url:
            stores.append(await exits.enter_async_context(aclosing(open_gateway(source_url))))
        if hint:
            stores.append(HintedGateway(hint, http or await exits.enter_async_context(SafeHttp())))
        yield CheckedStore(*stores, errand.store)


async def _open_bundle(
    errand: Errand, store: CheckedStore, digest: bytes, recovery_code: str | None
) -> Bundle:
    ref, block = errand.token.ref, (await store.find([digest])).get(digest)
    if block is None:
        raise IdentityError(
            f"The offer's bundle, block {digest.hex()}, is not to be had from {store.location}. "
            "Ask the seller for a gateway, and name it with --from URL."
        )
    header = BUNDLE.header(block)
    if header.public_key(UNLOCK):
        key = await ask_unlock_key(errand.operator, ref.chain_id, ref.contract, header.salt)
    elif recovery_code is None:
        raise IdentityError(
            "The bundle is sealed to the recovery code that `promus handover request` showed. "
            "Give it with --recovery-code."
        )
    else:
        key = recovery_key(recovery_code)
    bundle = BUNDLE.open(block, key) if key else None
    if bundle is None or bundle.ref != str(ref):
        raise IdentityError(
            f"The offer's bundle is not one of {ref} that opens here. Use the wallet or recovery "
            "code that made the request, or ask for a new offer with a new code."
        )
    return bundle


async def _fetch(
    copy: WorkingCopy, stage: AgentFolder, bundle: Bundle, scan: Scan
) -> tuple[TravellingFile, ...]:
    empty = Baseline()
    pulled = await copy.pull(empty, await copy.changes(empty), {SLOT: bundle.head}, Position())
    paths = [shown_path(SLOT, each.path) for each in pulled.baseline.slots[SLOT].tree.entries()]

    def scanned(path: str) -> TravellingFile:
        return attrs.evolve(describe(stage, path), threat=scan(path, stage.memory / path))

    return await asyncio.to_thread(lambda: tuple(map(scanned, paths)))


def _set_aside(paths: list[str], stage: AgentFolder, folder: AgentFolder) -> Path | None:
    if not paths:
        return None
    folder.claim()
    copy_files(paths, stage.memory, folder.root / _QUARANTINE)
    for path in paths:
        (stage.memory / path).unlink()
    return folder.root / _QUARANTINE
