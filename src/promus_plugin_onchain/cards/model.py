"""Structs, since an index builds tens of thousands. Their JSON has the standards' keys."""

import msgspec

# The names of services in a registration file.
TOKEN = "Promus"
INBOX = "PromusInbox"
ENS = "ENS"
A2A = "A2A"


class _Shape(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


class Skill(_Shape, frozen=True):
    id: str
    name: str
    description: str
    tags: tuple[str, ...]


class Interface(_Shape, frozen=True):
    url: str
    protocol_binding: str
    protocol_version: str


class AgentCard(_Shape, frozen=True):
    name: str
    description: str
    version: str
    supported_interfaces: tuple[Interface, ...]
    capabilities: dict[str, bool]
    default_input_modes: tuple[str, ...]
    default_output_modes: tuple[str, ...]
    skills: tuple[Skill, ...]
    icon_url: str = ""


class Service(_Shape, frozen=True):
    name: str
    endpoint: str


class Registration(_Shape, frozen=True):
    """What Promus uses of a registration file. Its services are claims, and prove nothing."""

    card: AgentCard
    services: tuple[Service, ...]
    active: bool
    card_uri: str = ""
    """Where a fuller card is, if the file holds none itself."""

    def endpoint(self, service: str) -> str:
        return next((each.endpoint for each in self.services if each.name == service), "")
