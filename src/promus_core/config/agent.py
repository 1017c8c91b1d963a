"""An agent's whole configuration, and its `config.toml`."""

import os
from pathlib import Path
from typing import Any, Literal, Self

import attrs

from promus_core.config.checks import names, one_of
from promus_core.config.identity import Identity, StorageConfig, SyncConfig
from promus_core.config.mind import (
    ApprovalsConfig,
    BrainConfig,
    Grant,
    ImportsConfig,
    Limits,
    SkillsConfig,
)
from promus_core.config.money import Allowance, NetworkConfig, WalletConfig
from promus_core.config.reading import parse_toml, read_toml_text, structure
from promus_core.errors import ConfigError
from promus_core.home import AgentFolder, check_agent_name, in_use_file, promus_home
from promus_core.principals import parse_principal
from promus_core.shapes import suggestion


@attrs.frozen(kw_only=True)
class Settings:
    """The keys of `config.toml`."""

    network: str | None = None
    identity: Identity | None = None
    brain: BrainConfig = attrs.field(factory=BrainConfig)
    plugins: tuple[str, ...] = attrs.field(default=(), converter=names)
    plugin: dict[str, dict[str, Any]] = attrs.field(factory=dict)
    tools: dict[str, bool] = attrs.field(factory=dict)
    approvals: ApprovalsConfig = attrs.field(factory=ApprovalsConfig)
    workspace: tuple[str, ...] = attrs.field(default=(), converter=names)
    sandbox: Literal["auto", "none"] = attrs.field(default="auto", validator=one_of("auto", "none"))
    limits: Limits = attrs.field(factory=Limits)
    guests: Grant = attrs.field(factory=Grant)
    peers: Grant = attrs.field(factory=Grant)
    principals: dict[str, Grant] = attrs.field(factory=dict)
    skills: SkillsConfig = attrs.field(factory=SkillsConfig)
    imports: ImportsConfig = attrs.field(factory=ImportsConfig)
    storage: StorageConfig = attrs.field(factory=StorageConfig)
    sync: SyncConfig = attrs.field(factory=SyncConfig)
    networks: dict[str, NetworkConfig] = attrs.field(factory=dict)
    wallet: WalletConfig = attrs.field(factory=WalletConfig)
    allowances: tuple[Allowance, ...] = attrs.field(default=(), converter=tuple)

    @principals.validator
    def _check_principals(self, _field: object, grants: dict[str, Grant]) -> None:
        for key in grants:
            parse_principal(key)


@attrs.frozen(kw_only=True)
class Config(Settings):
    """One agent's settings and its place on disk.

    `Config()` is an embedded agent with no token and no plugins. `Config.load()` is one that
    `promus init` made. Use `replace` for a changed copy.
    """

    name: str = attrs.field(default="app", converter=check_agent_name)
    home: Path = attrs.field(default=None, converter=promus_home)
    embedded: bool = True

    @property
    def folder(self) -> AgentFolder:
        return AgentFolder(self.home / ("apps" if self.embedded else "agents") / self.name)

    def replace(self, **changes: Any) -> Self:
        return attrs.evolve(self, **changes)

    @classmethod
    def load(cls, name: str | None = None, *, home: str | os.PathLike[str] | None = None) -> Self:
        """Read the agent called `name`, else `PROMUS_AGENT`, the one in use, or the only one."""
        blank = cls(name=_choose_agent(name, promus_home(home)), home=home, embedded=False)
        return blank.with_toml(read_toml_text(blank.folder.config_file))

    def with_toml(self, text: str) -> Self:
        """This agent with the settings that `text` gives as its `config.toml`."""
        source = self.folder.config_file
        data = parse_toml(text, source)
        if isinstance(data.get("tools"), dict):
            data["tools"] = _join_dotted_keys(data["tools"])
        return self.replace(**attrs.asdict(structure(data, Settings, source), recurse=False))


def list_agents(home: str | os.PathLike[str] | None = None) -> list[str]:
    """The names of the agents that `promus init` or `promus restore` finished in this home."""
    files = (promus_home(home) / "agents").glob("*/config.toml")
    return sorted(file.parent.name for file in files if AgentFolder(file.parent).is_ours)


def _choose_agent(name: str | None, home: Path) -> str:
    agents = list_agents(home)
    name = name or os.environ.get("PROMUS_AGENT")
    if not agents:
        raise ConfigError(
            f"There is no agent in {home}. Run `promus init` or `promus restore REF`."
        )
    if name and name not in agents:
        raise ConfigError(f"There is no agent {name!r} in {home}. {suggestion(name, agents)}")
    if not name and len(agents) > 1 and (name := _agent_in_use(home)) not in agents:
        raise ConfigError(
            f"There are several agents: {', '.join(agents)}. "
            "Set PROMUS_AGENT to one, or run `promus agents use NAME`."
        )
    return name or agents[0]


def _agent_in_use(home: Path) -> str | None:
    return read_toml_text(file).strip() if (file := in_use_file(home)).exists() else None


def _join_dotted_keys(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads an unquoted `web.fetch = false` as nested tables."""
    joined: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            joined |= _join_dotted_keys(value, f"{prefix}{key}.")
        else:
            joined[prefix + key] = value
    return joined
