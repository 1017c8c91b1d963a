"""Saves the choice of a model in `config.toml`."""

import re
from typing import Any

import attrs

from promus_core.brain.providers import PROVIDERS, chosen_model
from promus_core.config import Config, ModelConfig
from promus_core.config_file import edit_config
from promus_core.errors import ConfigError
from promus_core.models.catalog import reach
from promus_core.models.files import checked_gguf

_FAMILIES = {
    "local": re.compile(r".*\.gguf$", re.IGNORECASE),
    "anthropic": re.compile(r"claude-"),
    "openai": re.compile(r"gpt-\d|o\d(-|$)"),
    "gemini": re.compile(r"gemini-"),
}
_NOT_A_MODEL = re.compile(r"sk-[\w-]{20,}|AIza[\w-]{30,}|.*[\s\x00-\x1f\x7f].*", re.DOTALL)


def choose_model(
    config: Config,
    spec: str,
    *,
    base_url: str | None = None,
    api_key_env: str | None = None,
    projector: str | None = None,
    context_window: int | None = None,
    fallback: bool = False,
) -> Config:
    """Save a model as the agent's, or as its fallback, and return the new config.

    `spec` is `provider:model`, a provider alone for its default, a model's name, or the path of a
    GGUF file. The prices and window that were set for the earlier model go with it.
    """
    provider, model = _parse(config, spec.strip(), base_url)
    chosen = reach(config, provider, base_url, api_key_env)
    chosen = attrs.evolve(chosen, model=model or None, context_window=context_window)
    if not (model := chosen_model(chosen)):
        raise ConfigError(f"{provider} has no default model. Name one, as in {provider}:NAME.")
    if provider == "compatible" and not chosen.base_url:
        raise ConfigError("Give the server's address, such as --base-url http://127.0.0.1:11434/v1")
    if provider == "local":
        model, projector = str(checked_gguf(model)), projector and str(checked_gguf(projector))
    elif projector:
        raise ConfigError("Only a local model takes a projector. Leave it out.")
    elif _NOT_A_MODEL.fullmatch(model):
        raise ConfigError("That is not a model's name. `promus models` lists some.")
    values = attrs.asdict(attrs.evolve(chosen, model=model, projector=projector))
    del values["thinking"]
    before = config.brain.fallback if fallback else config.brain
    is_same = before and _identity(before) == (provider, model, chosen.base_url)

    def change(document: Any) -> None:
        table = document.setdefault("brain", {})
        if fallback:
            table = table.setdefault("fallback", {})
        for key, value in values.items():
            if value is not None:
                table[key] = value
            elif not is_same:
                table.pop(key, None)

    return edit_config(config, change)


def remove_fallback(config: Config) -> Config:
    return edit_config(config, lambda document: document.get("brain", {}).pop("fallback", None))


def _identity(settings: ModelConfig) -> tuple[str, str, str | None]:
    return settings.provider, chosen_model(settings), settings.base_url


def _parse(config: Config, spec: str, base_url: str | None) -> tuple[str, str]:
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
    raise ConfigError(
        f"Cannot tell whose model {spec!r} is. Write PROVIDER:MODEL, "
        f"with one of {', '.join(PROVIDERS)}."
    )
