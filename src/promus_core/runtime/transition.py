"""What a rotation and a handover both do on a host. Importing this loads web3."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import attrs
import tomlkit

from promus_core.approvals import ApprovalRequest, Approvals, Approver
from promus_core.chain import Chain, Ref, find_network
from promus_core.config import Config, list_agents
from promus_core.errors import PromusError
from promus_core.naming import resolve_ref
from promus_core.runtime.lifecycle import DEFAULT_NAME, name_to_restore, settings_text
from promus_core.runtime.runtime import Runtime
from promus_core.wallet import OperatorWallet, Oversight, Sent, Wallet


@attrs.frozen
class Swept:
    """What was moved out of old wallets, and why anything was not."""

    sent: tuple[Sent, ...] = ()
    problems: tuple[str, ...] = ()


class Caretaker(Runtime):
    """An agent that is open only while its keys or its owner change."""

    def __init__(self, config: Config, approve: Approver | None = None) -> None:
        super().__init__(config, approve=approve, auto_sync=False)

    async def sweep(self, keys: Iterable[bytes], to: str, tokens: Iterable[str] = ()) -> Swept:
        """Empty these wallets of ETH, of `tokens` and of the tokens that the agent has used.

        The operator has agreed already, so it neither asks nor waits for a plugin.
        """
        parts, extra = self._parts, list(tokens)
        expiry = parts.config.approvals.expiry_seconds
        approvals = Approvals(parts.state, parts.log, parts.clock, _agree, expiry)
        oversight = Oversight(parts.ledger, approvals, parts.pause, parts.notices, list)
        sent: list[Sent] = []
        problems = []
        for key in keys:
            chain = self.require(Chain)
            wallet = Wallet(key, chain, parts.state, parts.config, parts.clock, oversight)
            try:
                sent += await wallet.drain(to, [*wallet.known_tokens(), *extra])
            except PromusError as error:
                problems.append(f"{wallet.address} may still hold funds. {error}")
                with suppress(PromusError):  # one bad token must not strand the ETH
                    sent += await wallet.drain(to)
        return Swept(tuple(sent), tuple(problems))

    async def announce_new_keys(self, operator: OperatorWallet | None) -> list[str]:
        """Call each plugin service's `keys_changed`, and give their failures."""
        if operator:
            self._parts.services.lend(operator, as_type=OperatorWallet)
        problems = [f"The plugin {name} was not told. {why}" for name, why in self._broken()]
        try:
            services = self._parts.services.having("keys_changed")
        except Exception as error:  # the keys have changed, whatever a plugin makes of it
            return [*problems, f"The plugins were not told of the new keys. {error}"]
        for service in services:
            try:
                await service.keys_changed()
            except Exception as error:
                problems.append(f"{type(service).__name__} did not take up the new keys. {error}")
        return problems

    async def objections(self) -> list[str]:
        """A plugin that did not load counts as one, since it may have open business."""
        silent = [f"The plugin {name} cannot be asked. {why}" for name, why in self._broken()]
        return [*await self.objections_to_handover(), *silent]

    def _broken(self) -> Iterable[tuple[str, str]]:
        return self.plugin_problems.items()


async def find_place(
    ref: str,
    name: str | None,
    home: str | os.PathLike[str] | None,
    plugins: Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> tuple[Ref, Config]:
    """The token, and the config that `restore_agent` would use for it. It writes nothing."""
    blank = Config(name=name or DEFAULT_NAME, home=home, embedded=False)
    known = blank.with_toml(tomlkit.dumps(settings or {}))
    wanted = await resolve_ref(ref, known)
    blank = blank.replace(name=name or name_to_restore(wanted, blank))
    if blank.name in list_agents(home):
        return wanted, Config.load(blank.name, home=home)
    network = find_network(known, wanted.chain_id).name
    return wanted, blank.with_toml(settings_text(blank, network, True, plugins, settings or {}))


async def _agree(_request: ApprovalRequest) -> bool:
    return True
