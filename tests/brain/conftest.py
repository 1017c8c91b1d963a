import contextlib
import os

import keyring
import keyring.backends.fail
import pytest

from promus_core import BrainConfig, Config, Runtime
from promus_core.brain.remote import RemoteBrain
from promus_core.models import stop_servers
from support.openai_api import KEY, OpenAiApi, serving


@pytest.fixture(autouse=True)
def nothing_of_the_developers(home, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "GEMINI_", "HF_")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(keyring.core, "_keyring_backend", keyring.backends.fail.Keyring())
    yield
    stop_servers(home)


@pytest.fixture
def stand_in(request, monkeypatch):
    """`stand_in(provider)` serves it. `.settings` reaches it, and `.agent(...)` thinks with it."""
    monkeypatch.setitem(RemoteBrain.__init__.__kwdefaults__, "first_pause_seconds", 0)
    with contextlib.ExitStack() as servers:

        def start(provider):
            settings = {"provider": provider}
            if provider == "anthropic":
                api = request.getfixturevalue("claude")
            else:
                api = OpenAiApi(provider)
                api.url = f"{servers.enter_context(serving(api.handle))}/v1"
            if provider == "compatible":
                settings |= {"base_url": api.url, "model": "llama3:8b"}
            elif provider != "anthropic":
                monkeypatch.setenv(f"{provider.upper()}_BASE_URL", api.url)
                monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
            api.provider, api.settings = provider, settings
            api.agent = lambda tools=(), **brain: Runtime(
                Config(brain=BrainConfig(**settings | brain)), tools=tools
            )
            return api

        yield start


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    async def pay(to: str, amount: str, memo: str = "") -> str:
        """Pay someone."""
        paid.append((to, amount))
        return "sent"

    return pay


@pytest.fixture
def config(home):
    """An agent with a config.toml, and no token."""
    blank = Config(name="ada", embedded=False)
    blank.folder.claim()
    blank.folder.config_file.write_text("# Mine.\n")
    return blank
