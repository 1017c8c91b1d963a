"""The seller's side. It keeps no state: the chain knows the offer, and a new one replaces it."""

import attrs

from promus_core import crypto
from promus_core.chain import ZERO_ADDRESS, Ref
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.errors import ConfigError, IdentityError
from promus_core.identity.access import SYNC_LOCK, OpenStore, require_owner
from promus_core.identity.handover.bundle import (
    BUNDLE,
    SLOT,
    Bundle,
    TravellingFile,
    bundle_vault,
    chain_time,
    describe,
    stage_partition,
    staging,
    upload,
)
from promus_core.identity.handover.code import HandoverCode
from promus_core.identity.handover.gateway import hint_for
from promus_core.identity.host_keys import HostKeys, load_keys
from promus_core.identity.owning import Errand, Review, open_errand
from promus_core.identity.tokens import read_token
from promus_core.locks import Locks
from promus_core.snapshot import Progress
from promus_core.storage import digest_of
from promus_core.wallet import OperatorWallet

_DAY = 24 * 3600
_MOST_DAYS = 365


@attrs.frozen(kw_only=True)
class Offer:
    """`left_out` are the agent partition's conflict copies. `tx` is None until it is sent.

    `reachable` is false if only this machine holds the bundle and the offer names no gateway.
    """

    ref: str
    seller: str
    receiver: str
    files: tuple[TravellingFile, ...]
    left_out: tuple[str, ...]
    deadline: int
    gateway: str | None
    reachable: bool
    tx: str | None = None


async def offer(
    config: Config,
    code: HandoverCode,
    open_store: OpenStore,
    *,
    days: int = 7,
    gateway: str | None = None,
    operator: OperatorWallet | None = None,
    review: Review[Offer] = None,
    progress: Progress | None = None,
) -> Offer:
    """Seal the agent partition, as this host has it now, to the code's key, and post its digest."""
    if not 1 <= days <= _MOST_DAYS:
        raise ConfigError(
            f"An offer stands for 1 to {_MOST_DAYS} days. Choose a number in between."
        )
    ref, hint = own_keys(config).ref, hint_for(config, gateway)
    if code.ref != ref:
        raise IdentityError(
            f"That code asks for {code.ref}, but {config.name!r} is {ref}. "
            "Choose the agent with PROMUS_AGENT, or ask for another code."
        )
    async with (
        open_errand(config, ref, open_store, operator) as errand,
        staging(config, ref) as stage,
    ):
        now = await chain_time(errand.chain)
        await code.verify(errand.chain, now)
        await _require_may_offer(errand, code.receiver)
        async with Locks(config.folder.locks).hold(SYNC_LOCK):
            paths, left_out = await stage_partition(config.folder, stage.folder)
        planned = Offer(
            ref=str(ref),
            seller=errand.operator.address,
            receiver=code.receiver,
            files=tuple(describe(stage.folder, path) for path in paths),
            left_out=tuple(left_out),
            deadline=now + days * _DAY,
            gateway=hint or None,
            reachable=bool(hint) or not errand.store.on_this_machine,
        )
        if review:
            await review(planned)
        key = crypto.new_key()
        head = (await upload(stage.folder, bundle_vault(key, errand.store, progress))).heads[SLOT]
        block = BUNDLE.seal(Bundle(str(ref), key, head), code.salt, [code.recipient])
        await errand.store.put({digest_of(block): block})
        terms = (code.receiver, digest_of(block), planned.deadline, hint)
        return attrs.evolve(planned, tx=(await errand.send("offerWithHint", *terms)).hash)


async def cancel(
    config: Config, ref: Ref, open_store: OpenStore, *, operator: OperatorWallet | None = None
) -> str | None:
    """End the token's offer, as either party. Gives the transaction, or None if there was none."""
    async with open_errand(config, ref, open_store, operator) as errand:
        standing, address = await errand.read("offerOf"), errand.operator.address
        if standing["to"] == ZERO_ADDRESS:
            if address not in (errand.token.owner, (await errand.read("agentOf"))["lastClaimant"]):
                raise IdentityError(
                    f"{ref} has no offer to cancel, and belongs to {errand.token.owner}. "
                    "If it was yours, end with `promus handover finish`."
                )
            return None
        if address not in (standing["from"], standing["to"], errand.token.owner):
            raise IdentityError(
                f"The offer is between {standing['from']} and {standing['to']}, but the operator "
                f"here is {address}. Use the wallet of one of them."
            )
        return (await errand.send("cancelOffer")).hash


async def require_sold(config: Config) -> HostKeys:
    """This host's keys, if their token has left their operator."""
    host = own_keys(config)
    async with open_chain(config, host.chain_id) as chain:
        token = await read_token(chain, host.ref)
    if token.owner == host.operator:
        raise IdentityError(
            f"{host.ref} still belongs to {token.owner}. Wait for the receiver to accept, "
            "or run `promus handover cancel`."
        )
    return host


def own_keys(config: Config) -> HostKeys:
    """Not by `config.identity`, which is gone once a sale is finished."""
    if (host := load_keys(config.folder)) is None or not host.token:
        raise IdentityError(
            f"This host has no token's keys for {config.name!r}. Run `promus restore REF` first."
        )
    return host


async def _require_may_offer(errand: Errand, receiver: str) -> None:
    token, seller = errand.token, errand.operator.address
    if receiver == seller:
        raise IdentityError(
            f"That code is from {seller}, the operator here. Ask the receiver to run "
            "`promus handover request` with a wallet of their own."
        )
    if seller != token.owner and seller == (await errand.read("agentOf"))["lastClaimant"]:
        if receiver != token.owner:
            raise IdentityError(
                f"{token.ref} now belongs to {token.owner}, so its memory can be offered to nobody "
                f"else. That code is from {receiver}: ask the owner for one."
            )
        return
    host = own_keys(errand.config)
    if token.owner != seller == host.operator:
        raise IdentityError(
            f"{token.ref} has passed to {token.owner}. End here with `promus handover finish`."
        )
    require_owner(token, errand.operator)
    if token.writer not in (None, host.agent):
        raise IdentityError(
            f"{token.ref} has other keys than this host, whose memory may be old. "
            f"Run `promus restore {token.ref}` first."
        )
