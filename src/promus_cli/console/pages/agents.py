"""The agents on this host, and those that a wallet owns."""

from aiohttp import web

from promus_cli.console.visit import Pages, Slice, Visit
from promus_core import Config, WalletError
from promus_core.agents import describe_agents
from promus_core.chain import find_network, known_networks
from promus_core.owners import WalletRelay, owned_agents, unlock_agent

_TOKENS_ON_A_PAGE = 20

pages = Pages()


@pages.get("")
async def index(visit: Visit) -> web.Response:
    here, config = describe_agents(visit.site.home), Config(home=visit.site.home)
    networks = known_networks(config)
    in_use = next((each.network for each in here if each.in_use and each.network in networks), None)
    chosen = visit.field("network") or in_use or find_network(config).name
    return visit.show("agents.html", here=here, networks=networks.values(), chosen=chosen)


@pages.get("owned")
async def owned(visit: Visit) -> web.Response:
    config = Config(home=visit.site.home, network=visit.field("network") or None)
    start, owner = visit.number("start"), visit.field("owner").strip()
    found = await owned_agents(config, owner, start=start, limit=_TOKENS_ON_A_PAGE)
    tokens = Slice(found.agents, start, found.count, _TOKENS_ON_A_PAGE)
    return visit.show("parts/owned.html", tokens=tokens)


@pages.get("wallet/{secret}")
async def wallet(visit: Visit) -> web.StreamResponse:
    """A socket through which `unlock` reaches the wallet. The page chooses its name."""
    relay, relays = WalletRelay(), visit.site.relays
    relay.origin, relay.secret = visit.site.door.origin, visit.request.match_info["secret"]
    relays[relay.secret] = relay
    try:
        return await relay.serve_socket(visit.request)
    finally:
        relays.pop(relay.secret, None)


@pages.post("unlock")
async def unlock(visit: Visit) -> web.Response:
    if (relay := visit.site.relays.get(visit.field("relay"))) is None:
        raise WalletError("No wallet is connected. Connect one, and try again.")
    config = await unlock_agent(visit.field("ref"), relay, home=visit.site.home)
    message = f"{config.name} is unlocked, and its memory is on this host."
    return visit.done(message, visit.url("overview", config.name))
