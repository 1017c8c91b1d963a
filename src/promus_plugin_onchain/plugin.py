"""What the plugin registers."""

from promus_core import CheckRegistry, Config, Effect, ServiceRegistry, ToolRegistry, hookimpl
from promus_plugin_onchain import public
from promus_plugin_onchain.chain import tools as chain


@hookimpl
def register_tools(tools: ToolRegistry, config: Config) -> None:
    if config.network:
        tools.add(chain.read, name="chain.read", effect=Effect.READ)
        tools.add(public.find, name="agent.find", effect=Effect.READ)
    if config.identity:
        # Long enough for the wallet itself to say "pending", with the hash.
        longest = 4 * config.wallet.receipt_timeout_seconds + 120
        tools.add(chain.send, name="chain.send", effect=Effect.SPEND, timeout=longest)
        tools.add(chain.write, name="chain.write", effect=Effect.SPEND, timeout=longest)


@hookimpl
def register_services(services: ServiceRegistry, config: Config) -> None:
    if config.identity:
        services.add(public.ListingUpkeep, public.ListingUpkeep)


@hookimpl
def register_checks(checks: CheckRegistry, config: Config) -> None:
    if config.identity:
        checks.add("listing", public.check)
        checks.object_to_handover(public.objection)
