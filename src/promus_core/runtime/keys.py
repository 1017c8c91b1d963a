"""The owner's care of an agent's keys. Importing this loads web3."""

import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from promus_core import identity
from promus_core.approvals import Approver
from promus_core.chain import Chain, Ref, find_network, parse_address
from promus_core.config import Config
from promus_core.config_file import edit_config
from promus_core.errors import ConfigError, IdentityError, PromusError
from promus_core.identity import Recovery, Review, Rotation, handover
from promus_core.plugins import Plugins
from promus_core.runtime.lifecycle import restore_agent
from promus_core.runtime.transition import Caretaker, Swept, find_place
from promus_core.snapshot import Progress
from promus_core.state import State
from promus_core.wallet import OperatorWallet, Sent

logger = logging.getLogger(__name__)


@attrs.frozen(kw_only=True)
class Rotated:
    """The keys are replaced. `problems` are what went wrong afterwards, each with its fix."""

    config: Config
    version: int
    tx: str
    swept: tuple[Sent, ...]
    problems: tuple[str, ...]


async def add_recovery_code(
    config: Config, *, operator: OperatorWallet | None = None, review: Review[Recovery] = None
) -> Recovery:
    """Make a code that unlocks the agent with no wallet. It replaces any earlier one.

    Args:
        review: Gets the code just before the transaction, and raises to stop it.
    """
    open_store = Plugins(config).open_store
    recovery = await identity.add_recovery(config, open_store, operator=operator, review=review)
    if config.storage.replicas:
        async with Caretaker(config) as agent:
            try:
                await agent.sync()
            except PromusError as error:
                logger.warning("The replicas lack the new keystore until a sync. %s", error)
    return recovery


async def rotate_keys(
    ref: str | None = None,
    *,
    version: int | None = None,
    name: str | None = None,
    home: str | os.PathLike[str] | None = None,
    tokens: Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
    review: Review[Rotation] = None,
    approve: Approver | None = None,
    progress: Progress | None = None,
) -> Rotated:
    """Replace all of an agent's keys, make this host the active one, and sweep the old wallet.

    Args:
        ref: Needed only on a host that lacks the agent, which is then restored there without
            its allowances and wallet settings.
        version: Go back to this version's memory, undoing what was published since.
        tokens: ERC-20s to sweep, beyond those that the agent has used.
        settings: As for `restore_agent`.
        recovery_code: Unlocks the old keys, if this host lacks them and the wallet cannot.
        review: Sees the plan, and raises to stop it.
        approve: Answers plugins that need the operator for their `keys_changed`.
    """
    tokens = list(map(parse_address, tokens))
    if ref is None:
        config = Config.load(name, home=home)
        wanted = _own_ref(config)
    else:
        wanted, config = await find_place(ref, name, home, settings=settings)
    is_here = config.folder.config_file.exists()
    if is_here and _own_ref(config) != wanted:
        raise IdentityError(f"{config.name!r} is a different agent. Give another --name.")
    rekeyed = await identity.rekey(
        config,
        wanted,
        Plugins(config).open_store,
        version=version,
        operator=operator,
        recovery_code=recovery_code,
        review=review,
        progress=progress,
    )
    if is_here:
        network = find_network(config, wanted.chain_id).name
        saved = {"network": network, "identity": attrs.asdict(rekeyed.identity)}
        config = edit_config(config, lambda document: document.update(saved))
    else:
        # A thief may have written the checkpoint, and must get no claim on the new wallet.
        settings = {"allowances": [], "wallet": {}, **(settings or {})}
        try:
            config = await restore_agent(
                str(wanted), name=config.name, settings=settings, home=home, progress=progress
            )
        except PromusError as error:
            raise IdentityError(
                f"The keys are replaced, but the rest is undone: run `promus restore {wanted}`, "
                f"then `promus keys sweep`. {error}"
            ) from error
        logger.warning("No allowance came from the old host. Set yours with `promus allow`.")
    async with Caretaker(config, approve) as agent:
        swept = await _sweep_retired(agent, tokens)
        problems = [f"{problem} Then run `promus keys sweep`." for problem in swept.problems]
        try:
            await agent.sync(progress=progress)
        except PromusError as error:
            problems.append(f"This host has yet to sync. {error}")
        problems += await agent.announce_new_keys(operator)
    return Rotated(
        config=config,
        version=rekeyed.version,
        tx=rekeyed.tx,
        swept=swept.sent,
        problems=tuple(problems),
    )


async def sweep_old_wallets(config: Config, *, tokens: Iterable[str] = ()) -> Swept:
    """Move whatever has reached the agent's retired wallets to its present one."""
    if config.identity is None:
        raise ConfigError(f"{config.name!r} has no token. After a sale, `handover finish` sweeps.")
    ref = config.identity.ref
    async with Caretaker(config) as agent:
        chain, host_id = agent.require(Chain), agent.require(State).host_id
        if not (await identity.chain_status(config, chain, host_id)).keys_current:
            raise IdentityError(f"This host's keys are old too. Run `promus restore {ref}` first.")
        return await _sweep_retired(agent, tokens)


async def _sweep_retired(agent: Caretaker, tokens: Iterable[str]) -> Swept:
    newest_first = reversed(identity.retired_wallet_keys(agent.config))
    return await agent.sweep(newest_first, agent.wallet.address, tokens)


def _own_ref(config: Config) -> Ref:
    if config.identity is None:
        if config.folder.keys_file.exists():  # its sale was finished, but a token can come back
            return handover.own_keys(config).ref
        raise ConfigError(
            f"The agent {config.name!r} has no token, so it has no keys. Name another."
        )
    return Ref.parse(config.identity.ref, config)
