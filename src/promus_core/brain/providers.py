"""The built-in providers, and what a model's settings come to at one of them."""

import os

import attrs

from promus_core.config import ModelConfig


@attrs.frozen
class Provider:
    name: str
    title: str
    key_variable: str | None = None
    models: tuple[str, ...] = ()
    """A short list to choose from. The first is the default."""
    base_url: str | None = None


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "anthropic",
            "Claude",
            "ANTHROPIC_API_KEY",
            ("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5", "claude-fable-5-2"),
        ),
        Provider(
            "openai",
            "OpenAI",
            "OPENAI_API_KEY",
            ("gpt-5.5", "gpt-5.4", "gpt-5.4-mini"),
            "https://api.openai.com/v1",
        ),
        Provider(
            "gemini",
            "Gemini",
            "GEMINI_API_KEY",
            ("gemini-3.5-flash", "gemini-3.1-pro-preview", "gemini-3.1-flash-lite"),
            "https://generativelanguage.googleapis.com/v1beta/openai",
        ),
        Provider("compatible", "An OpenAI-compatible server, such as Ollama or vLLM"),
        Provider("local", "A GGUF file, run here by llama-server"),
    )
}


def chosen_model(settings: ModelConfig) -> str:
    """Empty if none is chosen and the provider has no default."""
    provider = _provider(settings)
    return settings.model or _from_environment(provider, "MODEL") or next(iter(provider.models), "")


def base_url(settings: ModelConfig) -> str | None:
    provider = _provider(settings)
    return settings.base_url or _from_environment(provider, "BASE_URL") or provider.base_url


def key_variable(settings: ModelConfig) -> str | None:
    return settings.api_key_env or _provider(settings).key_variable


def setting_names(settings: ModelConfig) -> tuple[str, str, str]:
    """Where the key, the model and the address are set, for error messages."""
    key = key_variable(settings) or "brain.api_key_env"
    if _provider(settings).key_variable is None:
        return key, "brain.model and brain.base_url", "brain.base_url"
    prefix = settings.provider.upper()
    address = "brain.base_url" if settings.base_url else f"{prefix}_BASE_URL"
    return key, f"brain.model and {prefix}_MODEL", address


def _provider(settings: ModelConfig) -> Provider:
    return PROVIDERS.get(settings.provider) or Provider(settings.provider, settings.provider)


def _from_environment(provider: Provider, setting: str) -> str:
    hosted = provider.key_variable is not None
    return os.environ.get(f"{provider.name.upper()}_{setting}", "").strip() if hosted else ""
