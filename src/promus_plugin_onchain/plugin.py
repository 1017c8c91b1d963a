"""What the plugin registers."""

from promus_core import (
    CheckRegistry,
    Config,
    Effect,
    Listener,
    Registry,
    ServiceRegistry,
    ToolRegistry,
    hookimpl,
)
from promus_plugin_onchain import public, pulse
from promus_plugin_onchain.chain import tools as chain
from promus_plugin_onchain.settings import Settings


@hookimpl
def register_tools(tools: ToolRegistry, config: Config, settings: Settings) -> None:
    if config.network:
        tools.add(chain.read, name="chain.read", effect=Effect.READ)
        tools.add(public.find, name="agent.find", effect=Effect.READ)
    if config.identity:
        # Long enough for the wallet itself to say "pending", with the hash.
        longest = 4 * config.wallet.receipt_timeout_seconds + 120
        tools.add(chain.send, name="chain.send", effect=Effect.SPEND, timeout=longest)
        tools.add(chain.write, name="chain.write", effect=Effect.SPEND, timeout=longest)
        pulse.add_tools(tools, config, settings.pulse)


@hookimpl
def register_services(services: ServiceRegistry, config: Config, settings: Settings) -> None:
    pulse.add_services(services, settings.pulse)
    if config.identity:
        services.add(public.ListingUpkeep, public.ListingUpkeep)


@hookimpl
def register_listeners(listeners: Registry[Listener], config: Config) -> None:
    if config.identity:
        listeners.add(pulse.KeeperListener())


@hookimpl
def register_checks(checks: CheckRegistry, config: Config) -> None:
    if config.identity:
        checks.add("listing", public.check)
        checks.object_to_handover(public.objection)
        checks.object_to_handover(pulse.open_commitments)
