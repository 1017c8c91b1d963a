"""What `promus doctor` says of the plugin's settings."""

from fnmatch import fnmatchcase

from promus_core import BlockStore, Chain, ConfigError, Finding, Peer, PluginContext
from promus_core.grants import grant_for
from promus_plugin_comms.market.offers import Offers
from promus_plugin_comms.market.stewards import Stewards
from promus_plugin_comms.settings import Settings

_ANY_PEER = Peer("", 0)


async def check_setup(ctx: PluginContext, stewards: Stewards, offers: Offers) -> Finding:
    settings: Settings = ctx.settings
    try:
        await offers.resolve()
        if settings.steward:
            await stewards.find(settings.steward)
    except ConfigError as error:
        return Finding(str(error), "Correct [plugin.comms] in config.toml.")
    granted = grant_for(ctx.config, _ANY_PEER).tools or ("memory.*", "sessions.*", "skills.*")
    for offering in settings.offerings:
        for tool in offering.tools:
            if not any(fnmatchcase(tool, each) or fnmatchcase(each, tool) for each in granted):
                detail = f"The offering {offering.name} names {tool}, which peers do not have."
                return Finding(detail, "Add it to `tools` under [peers].")
    is_hidden = ctx.require(BlockStore).on_this_machine and not ctx.require(Chain).network.local
    if settings.offerings and is_hidden and not settings.gateway:
        detail = "Buyers may be unable to fetch results above 3 KiB, and would dispute them."
        return Finding(detail, "Set `gateway` under [plugin.comms] to one that serves your blocks.")
    return Finding(f"{len(settings.offerings)} offerings; steward: {settings.steward or 'not set'}")
