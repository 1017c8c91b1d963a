"""The known models: their room and their list prices."""

import ipaddress
from decimal import Decimal
from urllib.parse import urlsplit

import attrs

from promus_core.brain.protocol import Usage
from promus_core.config import ModelConfig

_MILLION = Decimal(1_000_000)
_CACHE_WRITE_SHARE = Decimal("1.25")


@attrs.frozen
class ModelFacts:
    """Prices are in USD for a million tokens."""

    input_price: Decimal = attrs.field(converter=Decimal)
    output_price: Decimal = attrs.field(converter=Decimal)
    context_window: int = 1_000_000
    thinks: bool = True
    """Whether it takes the option that asks for reasoning."""
    cache_read_share: Decimal = attrs.field(default=Decimal("0.1"), converter=Decimal)
    largest_output: int = 64_000
    is_guess: bool = False

    def usage(self, fresh: int, output: int, cache_read: int, cache_write: int) -> Usage:
        as_input = fresh + cache_read * self.cache_read_share + cache_write * _CACHE_WRITE_SHARE
        cost = (as_input * self.input_price + output * self.output_price) / _MILLION
        return Usage(fresh, output, cache_read, cache_write, cost)


# Past these sizes the prices rise, so sessions are compacted as if the window ended there.
_GPT, _GEMINI_PRO = 272_000, 200_000

# By the longest matching start of the model's id. A family's last row covers its newer members.
_MODELS = {
    "claude-sonnet-5": ModelFacts(2, 10),
    "claude-sonnet-4-6": ModelFacts(3, 15, 200_000),
    "claude-sonnet-4": ModelFacts(3, 15, 200_000, thinks=False),
    "claude-sonnet": ModelFacts(3, 15),
    "claude-opus-5-5": ModelFacts(4, 20),
    "claude-opus-4-5": ModelFacts(5, 25, 200_000, thinks=False),
    "claude-opus-4": ModelFacts(5, 25, 200_000),
    "claude-opus": ModelFacts(5, 25),
    "claude-haiku-4": ModelFacts(1, 5, 200_000, thinks=False),
    "claude-haiku": ModelFacts(1, 5),
    "claude-fable-5-2": ModelFacts(8, 40),
    "claude-": ModelFacts(10, 50, is_guess=True),
    "gpt-5.5-pro": ModelFacts(30, 180, _GPT, cache_read_share=1),
    "gpt-5.5": ModelFacts(5, 30, _GPT),
    "gpt-5.4-pro": ModelFacts(30, 180, _GPT, cache_read_share=1),
    "gpt-5.4-mini": ModelFacts("0.75", "4.5", _GPT),
    "gpt-5.4-nano": ModelFacts("0.2", "1.25", _GPT),
    "gpt-5.4": ModelFacts("2.5", 15, _GPT),
    "gpt-5.2-pro": ModelFacts(21, 168, _GPT, cache_read_share=1),
    "gpt-5-pro": ModelFacts(15, 120, _GPT, cache_read_share=1),
    "gpt-5-mini": ModelFacts("0.25", 2, _GPT),
    "gpt-5": ModelFacts(10, 50, _GPT, is_guess=True),
    "gpt-6": ModelFacts(10, 50, _GPT, is_guess=True),
    "gpt-4.1-mini": ModelFacts("0.4", "1.6", 1_000_000, False, "0.25", 32_768),
    "gpt-4.1": ModelFacts(2, 8, 1_000_000, False, "0.25", 32_768),
    "gpt-4o-mini": ModelFacts("0.15", "0.6", 128_000, False, "0.5", 16_384),
    "gpt-4o": ModelFacts("2.5", 10, 128_000, False, "0.5", 16_384),
    "o1-pro": ModelFacts(150, 600, 200_000, cache_read_share=1),
    "o1": ModelFacts(15, 60, 200_000, cache_read_share="0.5"),
    "o3-pro": ModelFacts(20, 80, 200_000, cache_read_share=1),
    "o3": ModelFacts(2, 8, 200_000, cache_read_share="0.25"),
    "o4-mini": ModelFacts("1.1", "4.4", 200_000, cache_read_share="0.25"),
    "gemini-3.5-flash-": ModelFacts("1.5", 9, is_guess=True),
    "gemini-3.5-flash": ModelFacts("1.5", 9),
    "gemini-3.1-pro": ModelFacts(2, 12, _GEMINI_PRO),
    "gemini-3.1-flash-lite": ModelFacts("0.25", "1.5"),
    "gemini-3-flash": ModelFacts("0.5", 3),
    "gemini-2.5-pro": ModelFacts("1.25", 10, _GEMINI_PRO),
    "gemini-2.5-flash": ModelFacts("0.3", "2.5"),
    "gemini-": ModelFacts(10, 50, _GEMINI_PRO, is_guess=True),
}
# Priced like the dearest flagships, so that a cost limit errs on the safe side.
_UNKNOWN = ModelFacts(10, 50, 200_000, thinks=False, is_guess=True)
_OWN_MACHINE = ModelFacts(0, 0, 32_768, thinks=False)


def facts_for(model: str, settings: ModelConfig) -> ModelFacts:
    """The table's row for `model`, with whatever the settings override."""
    overrides = {
        "input_price": settings.input_usd_per_million,
        "output_price": settings.output_usd_per_million,
        "context_window": settings.context_window,
    }
    given = {name: value for name, value in overrides.items() if value is not None}
    if given.keys() >= {"input_price", "output_price"}:
        given["is_guess"] = False
    return attrs.evolve(_row(model, settings), **given)  # type: ignore[arg-type]


def _row(model: str, settings: ModelConfig) -> ModelFacts:
    if settings.provider == "local":
        return _OWN_MACHINE
    # A hosted model keeps its price behind a proxy on this machine, where it has a vendor prefix.
    name = model.rpartition("/")[2]
    if starts := [start for start in _MODELS if name.startswith(start)]:
        return _MODELS[max(starts, key=len)]
    return _OWN_MACHINE if settings.provider == "compatible" and _is_near(settings) else _UNKNOWN


def _is_near(settings: ModelConfig) -> bool:
    """Whether the server is on this machine or its private network."""
    host = urlsplit(settings.base_url or "").hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return host in ("localhost", "host.docker.internal") or host.endswith(".local")
