import pytest

from promus_core import Config


@pytest.fixture
def config(promus, tmp_path, monkeypatch):
    """An agent with no token and no plugins, whose operator has a home folder of their own."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    promus("init", "--no-identity")
    Config.load().folder.config_file.write_text("plugins = []\n")
    return Config.load()
