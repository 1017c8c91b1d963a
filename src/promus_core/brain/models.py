"""Claude's models: their room and their list prices."""

import os
from decimal import Decimal

import attrs

from promus_core.brain.protocol import Usage
from promus_core.config import BrainConfig

DEFAULT_MODEL = "claude-sonnet-5-5"

_MILLION = Decimal(1_000_000)
_CACHE_READ_SHARE, _CACHE_WRITE_SHARE = Decimal("0.1"), Decimal("1.25")


@attrs.frozen
class ModelFacts:
    """Prices are in USD for a million tokens."""

    input_price: Decimal = attrs.field(converter=Decimal)
    output_price: Decimal = attrs.field(converter=Decimal)
    context_window: int = 1_000_000
    adaptive_thinking: bool = True

    def usage(self, fresh: int, output: int, cache_read: int, cache_write: int) -> Usage:
        as_input = fresh + cache_read * _CACHE_READ_SHARE + cache_write * _CACHE_WRITE_SHARE
        cost = (as_input * self.input_price + output * self.output_price) / _MILLION
        return Usage(fresh, output, cache_read, cache_write, cost)


# By the longest matching start of the model's id. A family's last row covers its newer members.
_MODELS = {
    "claude-sonnet-5": ModelFacts(2, 10),
    "claude-sonnet-4-6": ModelFacts(3, 15, 200_000),
    "claude-sonnet-4": ModelFacts(3, 15, 200_000, adaptive_thinking=False),
    "claude-sonnet": ModelFacts(3, 15),
    "claude-opus-5-5": ModelFacts(4, 20),
    "claude-opus-4-5": ModelFacts(5, 25, 200_000, adaptive_thinking=False),
    "claude-opus-4": ModelFacts(5, 25, 200_000),
    "claude-opus": ModelFacts(5, 25),
    "claude-haiku-4": ModelFacts(1, 5, 200_000, adaptive_thinking=False),
    "claude-haiku": ModelFacts(1, 5),
    "claude-fable-5-2": ModelFacts(8, 40),
    "claude-": ModelFacts(10, 50),
    # Priced like the dearest model, so that a cost limit errs on the safe side.
    "": ModelFacts(10, 50, 200_000, adaptive_thinking=False),
}


def chosen_model(settings: BrainConfig) -> str:
    return settings.model or os.environ.get("ANTHROPIC_MODEL", "").strip() or DEFAULT_MODEL


def facts_for(model: str, settings: BrainConfig) -> ModelFacts:
    """The table's row for `model`, with whatever the settings override."""
    known = _MODELS[max((start for start in _MODELS if model.startswith(start)), key=len)]
    overrides = {
        "input_price": settings.input_usd_per_million,
        "output_price": settings.output_usd_per_million,
        "context_window": settings.context_window,
    }
    return attrs.evolve(known, **{k: v for k, v in overrides.items() if v is not None})  # type: ignore[arg-type]
