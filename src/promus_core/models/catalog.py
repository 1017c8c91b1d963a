"""What there is to choose from."""

import os
import pkgutil
from decimal import Decimal
from pathlib import Path

import attrs

from promus_core.brain.models import facts_for
from promus_core.brain.providers import PROVIDERS, chosen_model, key_variable
from promus_core.config import Config, ModelConfig, suggestion
from promus_core.errors import ConfigError
from promus_core.models.files import is_model_file, models_folder
from promus_core.models.keys import Keyring, find_key
from promus_core.models.opening import REMOTE_BRAINS


@attrs.frozen
class ModelInfo:
    """Prices are in USD for a million tokens. Where they are a guess, it is a high one."""

    provider: str
    model: str
    context_window: int
    input_price: Decimal
    output_price: Decimal
    price_is_guess: bool

    @classmethod
    def of(cls, settings: ModelConfig) -> "ModelInfo":
        model = chosen_model(settings)
        facts = facts_for(model, settings)
        prices = (facts.input_price, facts.output_price, facts.is_guess)
        return cls(settings.provider, model, facts.context_window, *prices)

    @property
    def spec(self) -> str:
        """What `choose_model` takes."""
        return f"{self.provider}:{self.model}"

    @property
    def price(self) -> str:
        if self.price_is_guess:
            return "price unknown"
        if not (self.input_price or self.output_price):
            return "free"
        return f"${self.input_price} in, ${self.output_price} out"


def current_model(config: Config) -> ModelInfo:
    return ModelInfo.of(config.brain)


def known_models(config: Config) -> list[ModelInfo]:
    """At once and offline: each provider's short list, downloaded files, and those in use."""
    named = [(each.name, model) for each in PROVIDERS.values() for model in each.models]
    files = sorted(filter(is_model_file, models_folder(config.home).rglob("*.gguf")))
    named += [("local", str(file)) for file in files]
    settings = [ModelConfig(provider=provider, model=model) for provider, model in named]
    models = map(ModelInfo.of, filter(None, (*settings, config.brain.fallback, config.brain)))
    return list({model.spec: model for model in models}.values())


async def offered_models(
    config: Config, provider: str, *, base_url: str | None = None, api_key_env: str | None = None
) -> list[ModelInfo]:
    """Ask the provider for its whole list. It needs the key, so it also tests the key."""
    if provider not in PROVIDERS:
        raise ConfigError(f"There is no provider {provider!r}. {suggestion(provider, PROVIDERS)}")
    if provider == "local":
        return [model for model in known_models(config) if model.provider == provider]
    settings = reach(config, provider, base_url, api_key_env)
    key = find_key(config.home, key_variable(settings))
    async with pkgutil.resolve_name(REMOTE_BRAINS[provider])(settings, api_key=key) as brain:
        offered = await brain.offered()
    return [
        ModelInfo.of(attrs.evolve(settings, model=model, context_window=window))
        for model, window in sorted(offered.items())
    ]


def missing_key(config: Config, provider: str | None = None) -> str | None:
    """The variable to fill before the provider, by default the agent's, can be used."""
    variable = key_variable(reach(config, provider or config.brain.provider))
    if variable is None or _is_set(config.home, variable):
        return None
    signed_in = variable == "ANTHROPIC_API_KEY" and os.environ.get("ANTHROPIC_AUTH_TOKEN")
    return None if signed_in else variable


def reach(
    config: Config, provider: str, base_url: str | None = None, api_key_env: str | None = None
) -> ModelConfig:
    """How to reach a provider: as given, else as the agent already does.

    A key's variable never carries over to another address.
    """
    for used in (config.brain, config.brain.fallback):
        if used and used.provider == provider and base_url in (None, used.base_url):
            base_url, api_key_env = used.base_url, api_key_env or used.api_key_env
            break
    return ModelConfig(provider=provider, base_url=base_url, api_key_env=api_key_env)


def _is_set(home: Path, variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip()) or variable in Keyring(home).names()
