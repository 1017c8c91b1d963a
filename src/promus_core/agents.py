"""The agents in one home, and which of them is meant when none is named."""

import os
from contextlib import suppress

import attrs

from promus_core.config import Config, list_agents
from promus_core.errors import ConfigError, StorageError
from promus_core.files import write_atomically
from promus_core.home import in_use_file

__all__ = ["AgentInfo", "describe_agents", "use_agent"]


@attrs.frozen(kw_only=True)
class AgentInfo:
    """`problem` says why its `config.toml` cannot be read."""

    name: str
    in_use: bool
    network: str | None = None
    ref: str | None = None
    problem: str | None = None


def describe_agents(home: str | os.PathLike[str] | None = None) -> list[AgentInfo]:
    in_use, found = None, []
    with suppress(ConfigError):
        in_use = Config.load(home=home).name
    for name in list_agents(home):
        try:
            config = Config.load(name, home=home)
        except ConfigError as error:
            found.append(AgentInfo(name=name, in_use=False, problem=str(error)))
        else:
            ref = config.identity.ref if config.identity else None
            found.append(
                AgentInfo(name=name, in_use=name == in_use, network=config.network, ref=ref)
            )
    return found


def use_agent(name: str, *, home: str | os.PathLike[str] | None = None) -> Config:
    """Have `Config.load()` pick this agent whenever `PROMUS_AGENT` is unset."""
    config = Config.load(name, home=home)
    try:
        write_atomically(in_use_file(config.home), f"{config.name}\n".encode())
    except OSError as error:
        raise StorageError(
            f"Cannot write in {config.home}: {error.strerror}. Check the permissions."
        ) from error
    return config
