from decimal import Decimal

import pytest

from promus_core import ApprovalsConfig, Config, ConfigError, Guest, Limits, Peer
from promus_core.principals import OPERATOR, parse_principal

CLEAN = 'plugins = ["system"]\n[tools]\n"web.fetch" = false\n[limits]\nusd_per_day = "0.1"\n'


@pytest.fixture
def load():
    def write_and_load(content, name="a"):
        folder = Config(name=name, embedded=False).folder
        folder.claim()
        folder.config_file.write_bytes(content.encode() if isinstance(content, str) else content)
        return Config.load(name)

    return write_and_load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"web.fetch"', "web.fetch"),
        CLEAN.replace('"0.1"', "0.1"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, text):
    config = load(text)
    assert (config.plugins, config.tools) == (("system",), {"web.fetch": False})
    assert config.limits.usd_per_day == Decimal("0.1")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "[brain]\nmaxOutputTokens = 1",
            "'brain.maxOutputTokens'. Did you mean 'max_output_tokens'",
        ),
        ("[brain.compaction]\nthreshold = 50", "share of the context window"),
        ("[brain]\nmax_output_tokens = -1", "above zero"),
        ('[brain]\nthinking = "no"', "brain.thinking: Expected `bool`, got `str`"),
        ('approvals.mode = "promt"', "Did you mean 'prompt'"),
        ('plugins = "system"', "plugins: Expected `array`"),
        ("[limits]\nusd_per_day = nan", "zero or more"),
        ('[limits]\nusd_per_day = "1,5"', "limits.usd_per_day"),
        ("[principals.ann]\ntools = []", "guest:ID"),
        ('name = "other"', "unknown key 'name'"),
        ("a = 1\nb = ", "not valid TOML"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(load, content, words):
    with pytest.raises(ConfigError) as failure:
        load(content)
    assert words in str(failure.value)
    assert "config.toml" in str(failure.value)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Config(name="../x"),
        lambda: Config(plugins="system"),
        lambda: ApprovalsConfig(mode="none"),
        lambda: Limits(usd_per_day="lots"),
        lambda: Guest(""),
        lambda: Guest(7),
        lambda: Guest("a\nb"),
    ],
)
def test_wrong_values_in_code_are_refused_too(build):
    with pytest.raises(ConfigError):
        build()


def test_the_agent_is_the_named_one_or_the_only_one(load, home, monkeypatch):
    with pytest.raises(ConfigError, match="promus init"):
        Config.load()
    load("", "alpha")
    (home / "agents/theirs").mkdir()
    (home / "agents/theirs/config.toml").write_text("")
    assert Config.load().name == "alpha"
    load("", "beta")
    with pytest.raises(ConfigError, match="several agents: alpha, beta"):
        Config.load()
    with pytest.raises(ConfigError, match="Did you mean 'beta'"):
        Config.load("betta")
    monkeypatch.setenv("PROMUS_AGENT", "beta")
    assert Config.load().name == "beta"


@pytest.mark.parametrize("principal", [OPERATOR, Guest("a:b#1"), Peer("eip155:1:0xab/2", 3)])
def test_a_principal_comes_back_from_its_key(principal):
    assert parse_principal(principal.key) == principal
