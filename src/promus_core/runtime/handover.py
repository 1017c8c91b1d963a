"""An agent changes hands: request, offer, accept. Importing this loads web3."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import tomlkit

from promus_core import identity
from promus_core.approvals import Approver
from promus_core.chain import Chain, find_network, parse_address
from promus_core.config import Config
from promus_core.config_file import edit_config
from promus_core.errors import IdentityError
from promus_core.identity import Review, handover
from promus_core.identity.handover import Arrival, HandoverCode, Offer, TravellingFile
from promus_core.memory import Memory, find_threat
from promus_core.plugins import Plugins
from promus_core.runtime.lifecycle import restore_agent
from promus_core.runtime.transition import Caretaker, Swept, find_place
from promus_core.safe_http import SafeHttp
from promus_core.snapshot import Progress
from promus_core.state import State
from promus_core.wallet import InsufficientFunds, OperatorWallet, Refused

_MOST_SCANNED_BYTES = 4 * 1024**2  # far above what memory and skills will load


@attrs.frozen(kw_only=True)
class Sale:
    """An offer and the agent's wallet, which never travels.

    If `sweeps`, its ETH and `tokens` go to the seller once the offer is posted.
    """

    offer: Offer
    objections: tuple[str, ...]
    balance_wei: int
    tokens: tuple[str, ...]
    sweeps: bool
    swept: Swept = attrs.field(factory=Swept)


@attrs.frozen(kw_only=True)
class Accepted:
    """`tx` is None if an earlier call had accepted. Files with a threat are in `quarantine`."""

    config: Config
    tx: str | None
    files: tuple[TravellingFile, ...]
    quarantine: Path | None
    problems: tuple[str, ...]


async def request_handover(
    ref: str,
    *,
    home: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
) -> HandoverCode:
    """The receiver's code for the owner of `ref`. Its text is no secret, and costs nothing.

    A wallet that could never unlock an agent raises `RecoveryNeeded`: give it a
    `new_recovery_code()`, and the same one again to `accept_handover`.
    """
    wanted, config = await find_place(ref, None, home, settings=settings)
    return await handover.request(config, wanted, operator=operator, recovery_code=recovery_code)


async def offer_handover(
    config: Config,
    code: str | HandoverCode,
    *,
    days: int = 7,
    gateway: str | None = None,
    keep_balance: bool = False,
    tokens: Iterable[str] = (),
    force: bool = False,
    operator: OperatorWallet | None = None,
    review: Review[Sale] = None,
    progress: Progress | None = None,
) -> Sale:
    """Sync, offer today's agent partition to the code's signer, and empty the agent's wallet.

    Args:
        gateway: Where the receiver can fetch the bundle. Defaults to the configured one, if that
            is public and holds no key. An empty string names none.
        keep_balance: Leave the wallet as it is, so that the agent can work until it is taken.
        tokens: ERC-20s to sweep, beyond those that the agent has used.
        force: Go on though plugins object. The balance is then kept, for their deadlines.
        review: Sees exactly what will travel, and raises to stop it.
    """
    request, extra = HandoverCode.parse(str(code)), list(map(parse_address, tokens))
    async with Caretaker(config) as agent:
        objections = await _wind_down(agent, force, progress)
        has_wallet = config.identity is not None  # a finished sale has emptied it
        sale = partial(
            Sale,
            objections=tuple(objections),
            balance_wei=await agent.wallet.balance() if has_wallet else 0,
            tokens=tuple(sorted({*agent.wallet.known_tokens(), *extra})) if has_wallet else (),
            sweeps=has_wallet and not (keep_balance or objections),
        )
        offer = await handover.offer(
            config,
            request,
            Plugins(config).open_store,
            days=days,
            gateway=gateway,
            operator=operator,
            review=None if review is None else lambda planned: review(sale(offer=planned)),
            progress=progress,
        )
        agent.activity.record("handover offered", to=offer.receiver, tx=offer.tx)
        if not sale(offer=offer).sweeps:
            return sale(offer=offer)
        keys = [identity.wallet_key(config), *identity.retired_wallet_keys(config)]
        return sale(offer=offer, swept=await agent.sweep(keys, offer.seller, extra))


async def accept_handover(
    ref: str,
    *,
    name: str | None = None,
    source_url: str | None = None,
    empty: bool = False,
    plugins: Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    home: str | os.PathLike[str] | None = None,
    http: SafeHttp | None = None,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
    review: Review[Arrival] = None,
    approve: Approver | None = None,
    progress: Progress | None = None,
) -> Accepted:
    """Take the offered agent under all-new keys. A call that was cut short can be repeated.

    Args:
        source_url: A gateway to fetch the bundle from. Unlike the offer's, it may be private.
        empty: Claim a token that came by a plain transfer, with none of its memory.
        plugins: With `settings`, as for `create_agent`. None of the seller's settings travel.
        http: Fetches from the offer's gateway.
        recovery_code: Will unlock the agent. It also opens a bundle that was requested with it.
        review: Sees the files and what the threat scan found, and raises to stop.
        approve: Answers plugins that need the operator for their `keys_changed`.
    """
    plugins = None if plugins is None else list(plugins)
    wanted, config = await find_place(ref, name, home, plugins, settings)
    received = await handover.accept(
        config,
        wanted,
        Plugins(config).open_store,
        _scan,
        start_with=partial(_write_starter, config.name) if empty else None,
        source_url=source_url,
        http=http,
        operator=operator,
        recovery_code=recovery_code,
        review=review,
        progress=progress,
    )
    config = await restore_agent(
        str(wanted),
        name=config.name,
        plugins=plugins,
        settings=settings,
        home=home,
        operator=operator,
        recovery_code=recovery_code,
        progress=progress,
    )
    async with Caretaker(config, approve) as agent:
        problems = await agent.announce_new_keys(operator)
    return Accepted(
        config=config,
        tx=received.tx,
        files=received.files,
        quarantine=received.quarantine,
        problems=tuple(problems),
    )


async def cancel_handover(
    ref: str | None = None,
    *,
    home: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    operator: OperatorWallet | None = None,
) -> str | None:
    """End the offer on `ref`, or else on the agent in use, as either party.

    Gives the transaction, or None if there was no offer.
    """
    if ref is None:
        config = Config.load(home=home)
        wanted = handover.own_keys(config).ref
    else:
        wanted, config = await find_place(ref, None, home, settings=settings)
    return await handover.cancel(config, wanted, Plugins(config).open_store, operator=operator)


async def finish_handover(config: Config, *, tokens: Iterable[str] = ()) -> tuple[Config, Swept]:
    """After a sale, empty the old wallets and leave an agent with no token, and all its notes."""
    host = await handover.require_sold(config)
    extra = list(map(parse_address, tokens))
    network = config.network or find_network(config, host.chain_id).name
    async with Caretaker(config.replace(identity=host.identity, network=network)) as agent:
        keys = [host.keys.wallet, *identity.retired_wallet_keys(agent.config)]
        swept = await agent.sweep(keys, host.operator, extra)

    def drop_token(document: tomlkit.TOMLDocument) -> None:
        document.pop("identity", None)
        document.pop("network", None)

    return edit_config(config, drop_token), swept


async def _wind_down(agent: Caretaker, force: bool, progress: Progress | None) -> list[str]:
    """Hear the plugins and take in other hosts' edits, unless the token has already gone."""
    if agent.config.identity is None:
        return []
    chain, host_id = agent.require(Chain), agent.require(State).host_id
    if not (await identity.chain_status(agent.config, chain, host_id)).keys_current:
        return []
    objections = await agent.objections()
    if objections and not force:
        raise IdentityError(
            f"Nothing was offered. {' '.join(objections)} Settle that first, or pass --force."
        )
    with suppress(InsufficientFunds, Refused):  # a sync pulls before it pays to publish
        await agent.sync(progress=progress)
    return objections


def _scan(path: str, place: Path) -> str | None:
    with place.open("rb") as file:
        content = file.read(_MOST_SCANNED_BYTES)
    threat = find_threat(path)
    with suppress(UnicodeDecodeError):  # what is not text reaches no prompt
        threat = threat or find_threat(content.decode("utf-8-sig"))
    return f"line {threat.line}: {threat}" if threat else None


def _write_starter(name: str, stage: Config) -> None:
    with Memory(stage) as memory:
        memory.write_starter(name)
