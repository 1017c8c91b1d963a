"""Builds the parts of a running agent and connects them."""

import pkgutil
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import attrs

from promus_core.activity import ActivityLog
from promus_core.approvals import Approvals, Approver
from promus_core.brain import Brain
from promus_core.clock import Clock
from promus_core.config import BrainConfig, Config
from promus_core.context import PluginContext
from promus_core.desk import ApprovalDesk
from promus_core.events import EventQueue, Health, Listener, ListenerContext
from promus_core.ledger import Ledger
from promus_core.locks import Locks
from promus_core.memory import Memory, Skills
from promus_core.notices import Notices
from promus_core.pairing import Pairing
from promus_core.pause import Pause
from promus_core.plugins import Plugins
from promus_core.services import Services
from promus_core.state import State
from promus_core.storage import BlockStore
from promus_core.tools import HOST, Gate, Toolbox, ToolRegistry, ToolRunner
from promus_core.turn import Engine, PrefixBuilder, Sessions

if TYPE_CHECKING:
    from promus_core.runtime.body import Body


class Parts:
    """Everything that it opens is closed by `exits`."""

    def __init__(
        self,
        exits: AsyncExitStack,
        config: Config,
        *,
        instructions: str | None,
        tools: Iterable[Callable[..., Any]],
        plugins: Iterable[object] | None,
        brain: Brain | None,
        approve: Approver | None,
        clock: Clock,
    ) -> None:
        self.config = config
        self.clock = clock
        self.plugins = Plugins(config, plugins)
        toolbox = self._collect_tools(tools)

        folder = config.folder
        folder.claim()
        self.state = State(folder.state_file)
        exits.callback(self.state.close)
        self.locks = Locks(folder.locks)
        self.log = ActivityLog(folder.activity, self.state.host_id, clock)
        exits.callback(self.log.close)
        self.memory = exits.enter_context(Memory(config))
        self.skills = Skills(config, self.plugins.skill_folders())
        self.ledger = Ledger(self.state, clock)
        self.pause = Pause(self.state, self.log)
        self.notices = Notices(self.state, clock)
        self.queue = EventQueue(self.state, clock)
        expiry = config.approvals.expiry_seconds
        self.approvals = Approvals(self.state, self.log, clock, approve, expiry)
        self.sessions = Sessions(
            self.state,
            self.locks,
            clock,
            self.approvals,
            self.ledger,
            lambda: self.services.having("undo_edits"),
        )

        self.services = Services(self._add_core_service)
        exits.push_async_callback(self.services.aclose)
        self.contexts = self._offer_services(brain)
        self.engine = Engine(
            config=config,
            state=self.state,
            sessions=self.sessions,
            prefixes=PrefixBuilder(self.memory, self.skills, clock, instructions),
            toolbox=toolbox,
            runner=ToolRunner(Gate(self.approvals), self.log, self.contexts, self.services),
            ledger=self.ledger,
            log=self.log,
            brain=partial(self.services.require, Brain),
            recover=self.ledger.describe_call,
            pause=self.pause,
            notices=self.notices,
        )

    @cached_property
    def body(self) -> "Body":
        """The agent's token, wallet and sync. Loaded by name, since it imports web3."""
        body: Body = pkgutil.resolve_name("promus_core.runtime.body:Body")(self)
        return body

    def switch_model(self, settings: BrainConfig) -> None:
        config = self.engine.config.replace(brain=settings)
        self.services.replace(Brain, self.plugins.open_brain(config))
        self.engine = attrs.evolve(self.engine, config=config)

    def listeners(self) -> dict[str, tuple[Listener, ListenerContext]]:
        found = {}
        for plugin in self.plugins.loaded.values():
            for name, listener in plugin.listeners.entries.items():
                key = f"{plugin.name}.{name}"
                ctx = ListenerContext(self.config, plugin.name, plugin.settings, self.services, key)
                found[key] = (listener, ctx)
        return found

    def _collect_tools(self, functions: Iterable[Callable[..., Any]]) -> Toolbox:
        hosts = ToolRegistry(HOST)
        for function in functions:
            hosts.add(function)
        registries = [*(plugin.tools for plugin in self.plugins.loaded.values()), hosts]
        return Toolbox(self.config, [tool for registry in registries for tool in registry.tools])

    def _offer_services(self, brain: Brain | None) -> dict[str, PluginContext]:
        self.services.lend(self.clock, as_type=Clock)
        for part in (self.state, self.log, self.memory, self.skills, self.sessions):
            self.services.lend(part)
        for shared in (self.ledger, self.notices, self.queue, self.approvals, self.pause):
            self.services.lend(shared)
        self.services.add(
            ApprovalDesk, partial(ApprovalDesk, self.config, self.state, self.locks, self.clock)
        )
        self.services.add(Pairing, partial(Pairing, self.state, self.log, self.clock))
        self.services.add(Health, partial(Health, self.state, self.notices, self.clock))
        if brain is None:
            self.services.add(Brain, partial(self.plugins.open_brain, self.config))
        else:
            self.services.lend(brain, as_type=Brain)
        self.services.add(BlockStore, partial(self.plugins.open_store, self.config))
        contexts = {HOST: PluginContext(self.config, HOST, None, self.services)}
        for plugin in self.plugins.loaded.values():
            ctx = PluginContext(self.config, plugin.name, plugin.settings, self.services)
            contexts[plugin.name] = ctx
            for service, factory in plugin.services.entries.items():
                self.services.add(service, partial(factory, ctx))
        return contexts

    def _add_core_service(self, service: type) -> None:
        if service.__module__.startswith("promus_core.safe_http"):
            self.services.add(service, service)
        elif service.__module__.startswith("promus_core."):
            _ = self.body  # building it adds its services
