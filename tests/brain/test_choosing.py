"""`promus models` and `promus keys set`."""

import keyring
import keyring.backends.null
import pytest
from aiohttp import web

from promus_cli.environment import own_variables
from promus_core import BrainConfig, Config, Runtime, gateway
from promus_core.brain.models import facts_for
from promus_core.errors import ConfigError
from promus_core.models import choose_model, missing_key
from support.openai_api import KEY, serving


class Vault:
    """No subclass of `KeyringBackend`, which would offer it to every later test."""

    def __init__(self):
        self.held, self.opened, self.is_locked = {}, 0, False

    def get_password(self, service, name):
        self.opened += 1
        if self.is_locked:
            raise keyring.errors.KeyringLocked
        return self.held.get((service, name))

    def set_password(self, service, name, value):
        self.held[service, name] = value

    def delete_password(self, service, name):
        del self.held[service, name]


@pytest.fixture
def vault(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setattr(keyring.core, "_keyring_backend", Vault())
    return keyring.get_keyring()


@pytest.mark.parametrize(
    ("spec", "provider", "model"),
    [
        (" OpenAI ", "openai", "gpt-5.5"),
        ("o3", "openai", "o3"),
        ("gemini-2.5-pro", "gemini", "gemini-2.5-pro"),
        ("claude-opus-5-5", "anthropic", "claude-opus-5-5"),
        ("openai:ft:gpt-4.1:acme::x1", "openai", "ft:gpt-4.1:acme::x1"),
    ],
)
def test_a_choice_is_saved_beside_the_operators_comments(config, spec, provider, model):
    choose_model(config, spec)
    assert (Config.load().brain.provider, Config.load().brain.model) == (provider, model)
    assert config.folder.config_file.read_text().startswith("# Mine.")


def test_an_earlier_models_address_key_and_prices_do_not_pass_to_the_next(config):
    config.folder.config_file.write_text(
        '[brain]\nprovider = "compatible"\nmodel = "a"\nbase_url = "https://one.test/v1"\n'
        'api_key_env = "ONE_KEY"\ninput_usd_per_million = 0.1\nmax_output_tokens = 99\n'
    )
    config = Config.load()
    assert choose_model(config, "a").brain == config.brain
    sibling = choose_model(config, "b").brain
    assert (sibling.api_key_env, sibling.input_usd_per_million) == ("ONE_KEY", None)
    assert choose_model(config, "a", base_url="https://two.test/v1").brain.api_key_env is None
    expected = BrainConfig(provider="openai", model="gpt-5.5", max_output_tokens=99)
    assert choose_model(config, "openai").brain == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["mystery"], "PROVIDER:MODEL"),
        (["compatible:x"], "base_url"),
        (["x", "--base-url", "localhost:11434"], "is an address"),
        (["openai", "--api-key-env", "sk-lowercase"], "not the key"),
        (["openai:sk-" + "a" * 30], "not a model's name"),
        (["openai", "--context-window", "0"], "above zero"),
    ],
)
def test_a_bad_choice_changes_nothing(promus, config, arguments, words):
    assert words in promus.fails("models", "use", *arguments)
    assert config.folder.config_file.read_text() == "# Mine.\n"


def test_a_local_file_takes_the_projector_that_can_only_be_its_own(config, tmp_path):
    for name in ("eye-Q4_K_M", "eye-Q8_0", "mmproj-F16"):
        (tmp_path / f"{name}.gguf").write_bytes(b"GGUF")
    assert choose_model(config, str(tmp_path / "eye-Q8_0.gguf")).brain.projector.endswith(
        "F16.gguf"
    )
    (other := tmp_path / "other.gguf").write_bytes(b"GGUF")
    assert choose_model(config, str(other)).brain.projector is None
    other.write_text("<html>")
    with pytest.raises(ConfigError, match="not a GGUF"):
        choose_model(config, str(other))


@pytest.mark.parametrize(
    ("model", "address", "price"),
    [
        ("llama3:8b", "http://localhost:11434/v1", 0),
        ("gpt-oss-20b", "http://192.168.1.9:8000/v1", 0),
        ("openai/gpt-5.5", "http://127.0.0.1:4000/v1", 30),
        ("llama3:8b", "https://models.example.com/v1", 50),
    ],
)
def test_only_a_model_on_ones_own_machines_is_free(model, address, price):
    assert (
        facts_for(model, BrainConfig(provider="compatible", base_url=address)).output_price == price
    )


def test_the_list_marks_what_is_in_use_and_what_lacks_a_key(promus, config):
    assert "keys set OPENAI_API_KEY" in promus("models", "use", "gpt-5.4").stderr
    promus("models", "use", "gemini", "--fallback")
    lines = promus("models", env={"GEMINI_API_KEY": KEY}).stdout.splitlines()
    rows = {line.split()[0]: line for line in lines}
    assert rows["openai:gpt-5.4"].endswith("in use, no key")
    assert rows["gemini:gemini-3.5-flash"].endswith("fallback")
    promus("models", "no-fallback")
    assert [each["spec"] for each in promus.json("models") if each["role"]] == ["openai:gpt-5.4"]


def test_a_provider_is_asked_for_its_chat_models(promus, stand_in):
    api = stand_in("gemini")
    api.models = [{"id": f"models/gemini-{name}"} for name in ("9", "2.5-pro", "embedding-001")]
    listed = promus.json("models", "list", "gemini")
    assert [(each["model"], each["price_is_guess"]) for each in listed] == [
        ("gemini-2.5-pro", False),
        ("gemini-9", True),
    ]
    assert "GEMINI_API_KEY" in promus.fails(
        "models", "list", "gemini", env={"GEMINI_API_KEY": "no"}
    )


def test_claudes_models_are_listed_too(promus):
    async def handle(request):
        assert request.path == "/v1/models"
        assert KEY in str(list(request.headers.values()))
        return web.json_response({"data": [{"id": "claude-opus-5-5"}], "has_more": False})

    with serving(handle) as url:
        reach = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}
        assert (
            "claude-opus-5-5  1000k  $4 in"
            in promus("models", "list", "anthropic", env=reach).stdout
        )


def test_a_server_with_one_model_needs_only_its_address(promus, config, stand_in):
    api = stand_in("compatible")
    api.models = [{"id": "Qwen/Qwen3-8B", "max_model_len": 40_960}]
    assert "no list" in promus.fails("models", "use", "--base-url", api.url.removesuffix("/v1"))
    promus("models", "use", "--base-url", api.url)
    assert (Config.load().brain.model, Config.load().brain.context_window) == (
        "Qwen/Qwen3-8B",
        40_960,
    )


async def test_a_key_in_the_keyring_is_found_when_it_is_needed_and_only_then(
    promus, config, vault, stand_in, monkeypatch
):
    stand_in("openai").then = "ok"
    assert promus.json("keys", "set", "OPENAI_API_KEY", input=KEY)["keyring"]
    assert not any(KEY in file.read_text() for file in config.home.rglob("*") if file.is_file())
    config, vault.opened = choose_model(config, "openai"), 0
    promus("ask", "hi")
    monkeypatch.delenv("OPENAI_API_KEY")
    promus("models")
    assert (missing_key(config), vault.opened) == (None, 0)
    async with Runtime(config) as agent:
        assert (await agent.ask("hi")).text == "ok"
    assert own_variables()["OPENAI_API_KEY"] == KEY  # which is what a gateway is handed
    vault.is_locked = True
    assert "keys set OPENAI_API_KEY --file" in promus.fails("ask", "hi")


def test_a_key_is_in_one_place_and_stays_where_a_service_can_read_it(promus, config, vault):
    def in_keyring(*arguments):
        return promus.json("keys", "set", *arguments, input="a-key")["keyring"]

    assert [in_keyring(), in_keyring("--file"), in_keyring()] == [True, False, False]
    assert vault.held == {}
    assert in_keyring("--keyring")
    assert "a-key" not in (config.home / ".env").read_text()
    assert not in_keyring("TELEGRAM_BOT_TOKEN")
    unit = gateway.service_for(config).file
    unit.parent.mkdir(parents=True)
    unit.touch()
    assert (in_keyring(), vault.held) == (False, {})


@pytest.mark.parametrize("backend", [keyring.backends.fail.Keyring, keyring.backends.null.Keyring])
def test_a_host_with_no_keyring_uses_the_private_file(promus, home, monkeypatch, backend):
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend())
    assert "keyring" in promus.fails("keys", "set", "--keyring", input="a-key")
    assert ".env" in promus("keys", "set", input="a-key").stdout
    assert (home / ".env").stat().st_mode & 0o777 == 0o600
