import os
import signal

import pytest

pytest_plugins = [
    "support.chains",
    "support.claude_api",
    "support.cli",
    "support.distributions",
    "support.kubo",
]

# A shell's background job ignores Ctrl-C, and so would every command that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty PROMUS_HOME, and none of the developer's own settings or keys."""
    for name in list(os.environ):
        if name.startswith(("PROMUS_", "ANTHROPIC_", "CLAUDE_")) and name != "PROMUS_REQUIRE_TOOLS":
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("PROMUS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    return tmp_path / "home"
