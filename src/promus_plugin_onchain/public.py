"""The tool and the service of the agent's public identity. Importing this loads no web3."""

from promus_core import Finding, PluginContext, ToolContext
from promus_plugin_onchain.loading import load


async def find(ctx: ToolContext, query: str) -> object:
    """Search listed agents by name or skill. A ref, listing:ID or ENS name adds reputation."""
    return await (await load("discovery.briefing")).find(ctx, query)


async def check(ctx: PluginContext) -> Finding:
    finding: Finding = await (await load("upkeep")).check(ctx)
    return finding


async def objection(ctx: PluginContext) -> str | None:
    reason: str | None = await (await load("upkeep")).objection(ctx)
    return reason


class ListingUpkeep:
    """Keeps the listing in step with the agent, and says when it is not."""

    def __init__(self, ctx: PluginContext) -> None:
        self._ctx = ctx

    async def before_status(self) -> None:
        await (await load("upkeep")).raise_notices(self._ctx)

    async def keys_changed(self) -> None:
        await (await load("upkeep")).keys_changed(self._ctx)
