"""Builds the registration file and its Agent Card. All that can be published is named here."""

import base64
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import attrs
import msgspec

from promus_core import Config, ConfigError, Guest, LimitError
from promus_core.chain import INBOX, Ref
from promus_core.crypto import cid_of
from promus_core.memory import Skills
from promus_core.naming import ListingId
from promus_core.storage import digest_of
from promus_plugin_onchain import cards
from promus_plugin_onchain.cards import AgentCard, Interface, Service, Skill, clean
from promus_plugin_onchain.settings import LONGEST_DESCRIPTION, LONGEST_URL, Profile

LARGEST_ON_CHAIN = 12_000  # about 12 million gas

_TYPE = "https://eips.ethereum.org/EIPS/eip-8004#registration-v1"
# A binding of our own: no A2A client can use the inbox, and the card says no otherwise.
_BINDING = "urn:promus:inbox"
_TEXT = ("text/plain",)
_ONLY_SKILL = Skill("inbox", "inbox", "Receives messages from other Promus agents.", ("promus",))


class _Offering(msgspec.Struct):
    """The part of one that buyers need. Its instructions and terms stay private."""

    name: str
    price: Decimal
    asset: str = "ETH"


@attrs.frozen(kw_only=True)
class Draft:
    """Until the listing has an id, its `registration` lacks that and nothing else."""

    profile: Profile
    card: AgentCard
    services: tuple[Service, ...]
    listing: ListingId | None

    @property
    def registration(self) -> dict[str, Any]:
        own = self.listing
        entries = [{"agentId": own.number, "agentRegistry": own.agent_registry}] if own else []
        return {
            "type": _TYPE,
            "name": self.card.name,
            "description": self.card.description,
            "image": self.card.icon_url,
            "services": msgspec.to_builtins(self.services),
            "x402Support": False,
            "active": True,
            "registrations": entries,
            "supportedTrust": ["reputation"],
            "agentCard": msgspec.to_builtins(self.card),
        }

    @property
    def content(self) -> bytes:
        return msgspec.json.encode(self.registration)

    @property
    def uri(self) -> str:
        if self.profile.store == "ipfs":
            return f"ipfs://{cid_of(digest_of(self.content))}"
        return f"data:application/json;base64,{base64.b64encode(self.content).decode()}"


def make_draft(
    profile: Profile, skills: Sequence[Skill], ref: Ref, listing: ListingId | None, name: str | None
) -> Draft:
    inbox = f"eip155:{ref.chain_id}:{INBOX.address}/{ref.token}"
    card = AgentCard(
        name=clean(profile.name) or f"Agent {ref.token}",
        description=clean(profile.description, LONGEST_DESCRIPTION) or "A Promus agent.",
        version="1",
        supported_interfaces=(Interface(inbox, _BINDING, "1"),),
        capabilities={"streaming": False, "pushNotifications": False},
        default_input_modes=_TEXT,
        default_output_modes=_TEXT,
        skills=tuple(skills) or (_ONLY_SKILL,),  # A2A requires one
        icon_url=clean(profile.icon, LONGEST_URL),
    )
    named = (Service(cards.ENS, name),) if name else ()
    services = (Service(cards.TOKEN, str(ref)), Service(cards.INBOX, inbox), *named)
    draft = Draft(profile=profile, card=card, services=services, listing=listing)
    if len(skills) > cards.MOST_SKILLS:
        raise LimitError(
            f"A card holds {cards.MOST_SKILLS} skills and offerings, and this one has "
            f"{len(skills)}. Make some private."
        )
    # The id is left out, so that what passes before registering also passes after.
    size = len(attrs.evolve(draft, listing=None).content)
    if size > LARGEST_ON_CHAIN and profile.store != "ipfs":
        raise LimitError(
            f"The card is {size:,} bytes, and at most {LARGEST_ON_CHAIN:,} go on chain. "
            "Make some skills private, or pass --store ipfs."
        )
    cards.read_registration(draft.content)  # refuses what is too large for others to read
    return draft


def public_skills(config: Config, library: Skills) -> list[Skill]:
    """The offerings, and those skills that a guest is shown."""
    offered = [
        Skill(
            clean(f"offering:{each.name}"),
            clean(each.name),
            clean(f"Paid work through the Promus market, at {each.price:f} {each.asset}.", 200),
            ("offering",),
        )
        for each in _offerings(config)
    ]
    return offered + [
        Skill(
            clean(each.name),
            clean(each.name),
            clean(each.description, LONGEST_DESCRIPTION),
            tuple(filter(None, map(clean, each.tags))) or ("skill",),  # A2A requires one
        )
        for each in library.list(Guest("anyone"))
    ]


def _offerings(config: Config) -> list[_Offering]:
    section = config.plugin.get("comms", {}) if "comms" in config.plugins else {}
    try:
        return msgspec.convert(section.get("offerings", []), list[_Offering], from_attributes=True)
    except msgspec.ValidationError as error:
        raise ConfigError(f"plugin.comms.offerings is wrong: {error}. Correct it.") from error
