"""Settings for the model, the gate, and what each principal may use."""

import re
from decimal import Decimal
from typing import Literal, TypeAlias, get_args

import attrs

from promus_core.config.checks import names, not_negative, one_of, optional_decimal, positive
from promus_core.errors import ConfigError

ApprovalMode: TypeAlias = Literal["prompt", "strict", "off"]

_WEB_ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/[^\s?#]*)?")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]{0,47}")


@attrs.frozen(kw_only=True)
class Compaction:
    """When older messages are folded into a summary."""

    threshold: float = attrs.field(default=0.5)
    keep_recent: int = attrs.field(default=8, validator=not_negative)

    @threshold.validator
    def _check_threshold(self, _field: object, value: float) -> None:
        if not 0 < value <= 1:
            raise ConfigError(f"threshold is a share of the context window, 0 to 1, not {value}.")


@attrs.frozen(kw_only=True)
class ModelConfig:
    """One model. What is left unset comes from the provider's table of models."""

    provider: str = "anthropic"
    model: str | None = None
    """Its name at the provider, or for `local` the path of its GGUF file."""
    base_url: str | None = attrs.field(default=None)
    api_key_env: str | None = attrs.field(default=None)
    """The variable that holds the key, in place of the provider's usual one."""
    projector: str | None = None
    """The GGUF file that lets a `local` model see images."""
    context_window: int | None = attrs.field(default=None, validator=positive)
    thinking: bool = True
    input_usd_per_million: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )
    output_usd_per_million: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )

    @base_url.validator
    def _check_base_url(self, _field: object, value: str | None) -> None:
        if value is not None and not _WEB_ADDRESS.fullmatch(value):
            raise ConfigError('base_url is an address such as "http://127.0.0.1:11434/v1".')

    @api_key_env.validator
    def _check_api_key_env(self, _field: object, value: str | None) -> None:
        # Not echoed, since it may be the key itself.
        if value is not None and not _VARIABLE.fullmatch(value):
            raise ConfigError("api_key_env names a variable, in capitals. It is not the key.")


@attrs.frozen(kw_only=True)
class BrainConfig(ModelConfig):
    """Which model thinks, and which takes over while that one is out."""

    max_output_tokens: int = attrs.field(default=16_000, validator=positive)
    compaction: Compaction = Compaction()
    fallback: ModelConfig | None = None


@attrs.frozen(kw_only=True)
class ApprovalsConfig:
    mode: ApprovalMode = attrs.field(default="prompt", validator=one_of(*get_args(ApprovalMode)))
    expiry_seconds: float = attrs.field(default=900, validator=positive)


@attrs.frozen(kw_only=True)
class Limits:
    """Caps on the model's work. An unset one takes its default, which for most is no cap."""

    steps_per_turn: int | None = attrs.field(default=None, validator=positive)
    tokens_per_turn: int | None = attrs.field(default=None, validator=positive)
    tokens_per_day: int | None = attrs.field(default=None, validator=not_negative)
    usd_per_day: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )
    unattended_usd_per_day: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )


@attrs.frozen(kw_only=True)
class Grant(Limits):
    """What a guest or peer may use: patterns of tool names, room for notes, and limits."""

    tools: tuple[str, ...] | None = attrs.field(
        default=None, converter=attrs.converters.optional(names)
    )
    memory_bytes: int | None = attrs.field(default=None, validator=not_negative)


@attrs.frozen(kw_only=True)
class SkillsConfig:
    disabled: tuple[str, ...] = attrs.field(default=(), converter=names)


@attrs.frozen(kw_only=True)
class ImportsConfig:
    claude_code: bool = False
