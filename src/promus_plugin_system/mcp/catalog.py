"""What servers offer, and the search over it."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any

import attrs
import msgspec
from mcp import Client, MCPError

MAX_DETAILED = 5
MAX_NAMED = 200

_MAX_PAGES = 100
_DESCRIPTION_CHARACTERS = 1000
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]+")


@attrs.frozen
class Offer:
    server: str
    name: str
    """A tool's name, or a resource's URI or URI template."""
    description: str
    arguments: dict[str, Any] | None = None


async def list_offers(server: str, client: Client) -> list[Offer]:
    offers = []
    if client.server_capabilities.tools:
        async for tool in _pages(client.list_tools, "tools"):
            offers.append(Offer(server, tool.name, _describe(tool), tool.input_schema))
    if client.server_capabilities.resources:
        async for resource in _pages(client.list_resources, "resources"):
            offers.append(Offer(server, str(resource.uri), _describe(resource) or resource.name))
        with suppress(MCPError):  # many servers with resources do not know this request
            async for form in _pages(client.list_resource_templates, "resource_templates"):
                offers.append(Offer(server, form.uri_template, _describe(form) or form.name))
    return offers


def present(offers: list[Offer], query: str) -> str:
    """The best matches in full, then the others by name."""
    sought = _words(query[:1000])
    scored = [(_score(offer, query.strip(), sought), offer) for offer in offers]
    matches = [offer for score, offer in sorted(scored, key=lambda pair: -pair[0]) if score]
    lines = [msgspec.json.encode(offer).decode() for offer in matches[:MAX_DETAILED]]
    others = matches[MAX_DETAILED:] if matches else offers
    if others:
        heading = "Also matching" if matches else "No match. On offer" if sought else "On offer"
        lines.append(f"{heading} (search for a name to see its arguments):")
    for server in (servers := dict.fromkeys(offer.server for offer in others)):
        names = [offer.name for offer in others if offer.server == server]
        share = max(MAX_NAMED // len(servers), 1)
        more = f" and {len(names) - share} more" if len(names) > share else ""
        lines.append(f"{server}: {', '.join(names[:share])}{more}")
    return "\n".join(lines)


def _score(offer: Offer, query: str, sought: set[str]) -> int:
    in_name = sought & _words(f"{offer.server} {offer.name}")
    return 100 * (query == offer.name) + 3 * len(in_name) + len(sought & _words(offer.description))


def _words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in _WORD.findall(text)}


def _describe(item: Any) -> str:
    return str(item.description or "")[:_DESCRIPTION_CHARACTERS]


async def _pages(request: Callable[..., Awaitable[Any]], field: str) -> AsyncIterator[Any]:
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await request(cursor=cursor)
        for item in getattr(page, field):
            yield item
        if not (cursor := page.next_cursor):
            return
