"""Saves the choice of a model in `config.toml`."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import attrs

from promus_core.brain.models import facts_for
from promus_core.brain.providers import PROVIDERS, chosen_model
from promus_core.config import Config, ModelConfig
from promus_core.config_file import edit_config
from promus_core.errors import ConfigError
from promus_core.models.catalog import reach
from promus_core.models.files import checked_gguf, projector_beside, trained_window

_FAMILIES = {
    "local": re.compile(r"https?://|hf\.co/|.*(\.gguf|-gguf(:\S+)?)$", re.IGNORECASE),
    "anthropic": re.compile(r"claude-"),
    "openai": re.compile(r"gpt-\d|o\d(-|$)"),
    "gemini": re.compile(r"gemini-"),
}
_NOT_A_MODEL = re.compile(r"sk-[\w-]{20,}|AIza[\w-]{30,}|.*[\s\x00-\x1f\x7f].*", re.DOTALL)


def choose_model(config: Config, spec: str, *, fallback: bool = False, **details: Any) -> Config:
    """Save a model as the agent's, or as its fallback, at once and offline. See `plan_model`."""
    return save_model(config, plan_model(config, spec, **details), fallback=fallback)


def plan_model(
    config: Config,
    spec: str,
    *,
    base_url: str | None = None,
    api_key_env: str | None = None,
    projector: str | None = None,
    context_window: int | None = None,
) -> ModelConfig:
    """`spec` is `provider:model`, a provider for its default, a model's name, or a GGUF's path."""
    provider, model = parse_spec(config, spec, base_url)
    chosen = reach(config, provider, base_url, api_key_env)
    chosen = attrs.evolve(chosen, model=model or None, context_window=context_window)
    if not (model := chosen_model(chosen)):
        raise ConfigError(f"{provider} has no default model. Name one, as in {provider}:NAME.")
    if provider == "compatible" and not chosen.base_url:
        raise ConfigError("Give the server's address, as in --base-url http://127.0.0.1:11434/v1.")
    if provider == "local":
        if base_url or api_key_env:
            raise ConfigError("For a server of your own, use compatible:MODEL with its address.")
        file = checked_gguf(model)
        beside = checked_gguf(projector) if projector else projector_beside(file)
        model, projector = str(file), str(beside) if beside else None
    elif projector:
        raise ConfigError("Only a local model takes a projector. Leave it out.")
    elif _NOT_A_MODEL.fullmatch(model):
        raise ConfigError("That is not a model's name. `promus models` lists some.")
    for used in (config.brain, config.brain.fallback):  # what was set for this very model stays
        if used and _identity(used) == (provider, model, chosen.base_url):
            chosen = attrs.evolve(
                chosen,
                context_window=context_window or used.context_window,
                input_usd_per_million=used.input_usd_per_million,
                output_usd_per_million=used.output_usd_per_million,
            )
            projector = projector or used.projector
    trained = trained_window(Path(model)) if provider == "local" else None
    if trained and trained < facts_for(model, chosen).context_window:
        chosen = attrs.evolve(chosen, context_window=trained)
    return attrs.evolve(chosen, model=model, projector=projector)


def save_model(config: Config, chosen: ModelConfig, *, fallback: bool = False) -> Config:
    """The address, prices and window of the earlier model go with it."""
    values = attrs.asdict(chosen)
    del values["thinking"]

    def change(document: Any) -> None:
        table = document.setdefault("brain", {})
        if fallback:
            table = table.setdefault("fallback", {})
        for key, value in values.items():
            if value is None:
                table.pop(key, None)
            else:
                table[key] = str(value) if isinstance(value, Decimal) else value

    return edit_config(config, change)


def remove_fallback(config: Config) -> Config:
    return edit_config(config, lambda document: document.get("brain", {}).pop("fallback", None))


def _identity(settings: ModelConfig) -> tuple[str, str, str | None]:
    return settings.provider, chosen_model(settings), settings.base_url


def parse_spec(config: Config, spec: str, base_url: str | None) -> tuple[str, str]:
    """The provider, and the model if one is named."""
    spec = spec.strip()
    provider, _, model = spec.partition(":")
    if provider.lower() in PROVIDERS:
        return provider.lower(), model.strip()
    if provider == config.brain.provider:  # a plugin's
        return provider, model.strip()
    if base_url:
        return "compatible", spec
    for provider, family in _FAMILIES.items():
        if family.match(spec):
            return provider, spec
    if spec and config.brain.provider == "compatible":
        return "compatible", spec
    if "/" in spec:  # a Hugging Face repository
        return "local", spec
    raise ConfigError(
        f"Cannot tell whose model {spec!r} is. Write PROVIDER:MODEL, "
        f"with one of {', '.join(PROVIDERS)}."
    )
