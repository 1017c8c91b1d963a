"""ERC-8004 registration files and A2A Agent Cards: their shape, and reading a stranger's."""

from promus_plugin_onchain.cards.fetching import Fetcher, parse_cid, read_uri, uri_in
from promus_plugin_onchain.cards.model import (
    ENS,
    INBOX,
    TOKEN,
    AgentCard,
    Interface,
    Registration,
    Service,
    Skill,
)
from promus_plugin_onchain.cards.reading import (
    MOST_SKILLS,
    Unreadable,
    clean,
    read_inline,
    read_registration,
)

__all__ = [
    "ENS",
    "INBOX",
    "MOST_SKILLS",
    "TOKEN",
    "AgentCard",
    "Fetcher",
    "Interface",
    "Registration",
    "Service",
    "Skill",
    "Unreadable",
    "clean",
    "parse_cid",
    "read_inline",
    "read_registration",
    "read_uri",
    "uri_in",
]
