"""What a turn is asked, and on which terms."""

import os
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, TypedDict, get_args

import attrs

from promus_core.config import ApprovalMode
from promus_core.config.checks import names, not_negative, one_of, optional_decimal
from promus_core.errors import ConfigError, LimitError
from promus_core.principals import OPERATOR, Principal
from promus_core.tools import Image, Mode
from promus_core.turn.messages import Kind, Message
from promus_core.turn.output import OutputFormat

MAX_PROMPT_CHARACTERS = 4_000_000
MAX_SESSION_NAME_LENGTH = 256
MAX_IMAGES = 20


def _clean_text(text: str) -> str:
    if not isinstance(text, str):
        raise ConfigError(f"A message is text, not {text!r:.60}.")
    if len(text) > MAX_PROMPT_CHARACTERS:
        raise LimitError(f"The message is over {MAX_PROMPT_CHARACTERS:,} characters. Send less.")
    return text.encode(errors="replace").decode()


def _session_name(name: str | None) -> str:
    if name is None:
        return os.urandom(6).hex()
    if not (
        isinstance(name, str) and 0 < len(name) <= MAX_SESSION_NAME_LENGTH and name.isprintable()
    ):
        raise ConfigError(
            f"A session's name is 1 to {MAX_SESSION_NAME_LENGTH} printable characters, "
            f"not {name!r:.60}."
        )
    return name


def _check_principal(_request: object, _field: object, principal: Principal) -> None:
    if not isinstance(principal, Principal):
        raise ConfigError(f"{principal!r:.60} is no principal. Pass OPERATOR or Guest(id).")


def _pictures(images: Iterable[Image]) -> tuple[Image, ...]:
    pictures = tuple(images) if isinstance(images, Iterable) else (images,)
    if not all(isinstance(picture, Image) for picture in pictures):
        raise ConfigError("Give each picture as Image(data, media_type).")
    if len(pictures) > MAX_IMAGES:
        raise LimitError(f"A message holds at most {MAX_IMAGES} pictures. Send fewer.")
    return pictures


class TurnOptions(TypedDict, total=False):
    """The keyword arguments of `ask` and `stream`. `TurnRequest` explains them."""

    session: str | None
    principal: Principal
    images: Iterable[Image]
    max_usd: Decimal | str | None
    tools: Iterable[str] | None
    key: str | None
    mode: Mode


@attrs.frozen(kw_only=True)
class TurnRequest:
    text: str = attrs.field(converter=_clean_text)
    session: str = attrs.field(default=None, converter=_session_name)
    principal: Principal = attrs.field(default=OPERATOR, validator=_check_principal)
    images: tuple[Image, ...] = attrs.field(default=(), converter=_pictures)
    output: OutputFormat[Any] | None = None
    max_usd: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )
    """Once the turn has cost this much, the model is not called again."""
    tools: tuple[str, ...] | None = attrs.field(
        default=None, converter=attrs.converters.optional(names)
    )
    """Patterns of names. They narrow the principal's tools, and never add one."""
    launch_folder: Path | None = None
    approvals: ApprovalMode | None = None
    """The approval mode, in place of the config's."""
    mode: Mode = attrs.field(default="accept-edits", validator=one_of(*get_args(Mode)))
    plugin: str | None = None
    """The plugin whose listener began the turn, which makes it unattended."""
    key: str | None = None
    """Makes the turn resumable: asking again with the same key continues it."""
    patient: bool = False
    """It will be resumed after an outage, so its message stays in the session meanwhile."""

    def __attrs_post_init__(self) -> None:
        if not (self.images or self._has_words):
            raise ConfigError("There is nothing to ask: the message must be some text.")

    def prompt(self) -> Message:
        texts = [self.text] if self._has_words else []
        texts += [self.output.instruction] if self.output else []
        pictures = [image.as_block() for image in self.images]
        return Message.of(Kind.PROMPT, pictures + [{"type": "text", "text": t} for t in texts])

    @property
    def _has_words(self) -> bool:
        return bool(self.text) and not self.text.isspace()
