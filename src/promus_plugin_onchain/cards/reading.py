"""Takes what is usable from a stranger's JSON, as short lines of visible text."""

import binascii
import codecs
import re
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec

from promus_core import PromusError
from promus_plugin_onchain.cards.model import (
    A2A,
    AgentCard,
    Interface,
    Registration,
    Service,
    Skill,
)
from promus_plugin_onchain.settings import LONGEST_DESCRIPTION, LONGEST_NAME, LONGEST_URL

LARGEST_FILE = 256 * 1024
MOST_SKILLS = 100

_MOST_ITEMS = 16
_SELECTORS = re.compile("[\ufe00-\ufe0e\U000e0100-\U000e01ef]")  # printable, yet never seen

Json = dict[str, Any]


class Unreadable(PromusError):
    """A listing's file cannot be had, or is not what it should be."""


def clean(value: object, limit: int = LONGEST_NAME) -> str:
    """One line with no control, invisible or reordering characters. Empty unless it is text."""
    if not isinstance(value, str):
        return ""
    if (text := value[:limit]).isascii() and text.isprintable():
        return text.strip()
    if not text.isprintable():
        text = "".join(filter(str.isprintable, " ".join(text.split())))
    return _SELECTORS.sub("", text).strip()


def read_inline(uri: str) -> Registration | None:
    """The file in a `data:` URI. None for any other kind."""
    content = inline_content(uri)
    return None if content is None else read_registration(content)


def inline_content(uri: str) -> bytes | None:
    if uri[:5].lower() != "data:":
        return None
    header, _, payload = uri.partition(",")
    if len(payload) > 3 * LARGEST_FILE:
        raise too_large()
    try:
        is_base64 = header.lower().endswith(";base64")
        # The padding is often left off.
        return binascii.a2b_base64(payload + "==") if is_base64 else unquote_to_bytes(payload)
    except ValueError as error:
        raise Unreadable("Its data: URI is not valid base64.") from error


def read_registration(content: bytes) -> Registration:
    file = _decode(content)
    listed = _objects(file.get("services") or file.get("endpoints"), _MOST_ITEMS)
    services = tuple(
        Service(clean(each.get("name")), clean(each.get("endpoint"), LONGEST_URL))
        for each in listed
    )
    held = file.get("agentCard")
    links = (each.endpoint for each in services if each.name.upper() == A2A)
    return Registration(
        card=_card(
            held if isinstance(held, dict) else {},
            clean(file.get("name")),
            clean(file.get("description"), LONGEST_DESCRIPTION),
            clean(file.get("image"), LONGEST_URL),
        ),
        services=services,
        active=file.get("active") is not False,
        card_uri="" if isinstance(held, dict) else next(links, ""),
    )


def with_card(registration: Registration, content: bytes) -> Registration:
    brief = registration.card
    card = _card(_decode(content), brief.name, brief.description, brief.icon_url)
    return msgspec.structs.replace(registration, card=card, card_uri="")


def too_large() -> Unreadable:
    return Unreadable(f"Its file is over {LARGEST_FILE // 1024} KiB.")


def _decode(content: bytes) -> Json:
    if len(content) > LARGEST_FILE:
        raise too_large()
    try:
        return msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=Json)
    except (ValueError, RecursionError) as error:
        raise Unreadable("Its file is not a JSON object.") from error


def _card(card: Json, name: str, description: str, icon: str) -> AgentCard:
    """The registration file's own words come first, since they are what explorers show."""
    offered = card.get("capabilities")
    return AgentCard(
        name=name or clean(card.get("name")),
        description=description or clean(card.get("description"), LONGEST_DESCRIPTION),
        version=clean(card.get("version")),
        supported_interfaces=tuple(
            Interface(
                clean(each.get("url"), LONGEST_URL),
                clean(each.get("protocolBinding")),
                clean(each.get("protocolVersion")),
            )
            for each in _objects(card.get("supportedInterfaces"), _MOST_ITEMS)
        ),
        capabilities={
            key: offered[key] is True
            for key in ("streaming", "pushNotifications")
            if isinstance(offered, dict) and key in offered
        },
        default_input_modes=_words(card.get("defaultInputModes")),
        default_output_modes=_words(card.get("defaultOutputModes")),
        skills=tuple(
            Skill(
                clean(each.get("id")),
                clean(each.get("name")),
                clean(each.get("description"), LONGEST_DESCRIPTION),
                _words(each.get("tags")),
            )
            for each in _objects(card.get("skills"), MOST_SKILLS)
        ),
        icon_url=icon or clean(card.get("iconUrl"), LONGEST_URL),
    )


def _objects(value: object, most: int) -> list[Json]:
    return [each for each in value[:most] if isinstance(each, dict)] if type(value) is list else []


def _words(value: object) -> tuple[str, ...]:
    return tuple(filter(None, map(clean, value[:_MOST_ITEMS]))) if type(value) is list else ()
