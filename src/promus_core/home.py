"""Where an agent's state lives on disk."""

import hashlib
import os
import re
from pathlib import Path

import attrs

from promus_core.errors import ConfigError, StorageError
from promus_core.files import make_private_folder, write_atomically
from promus_core.principals import Principal

_AGENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_MARKER = ".promus-py"


def promus_home(home: str | os.PathLike[str] | None = None) -> Path:
    """The state folder: the one given, else `PROMUS_HOME`, else `~/.promus`."""
    return Path(home or os.environ.get("PROMUS_HOME") or "~/.promus").expanduser().absolute()


def devnet_folder(home: Path) -> Path:
    """The folder of the embedded chain, its blocks and its throwaway operator key."""
    return Path(os.environ.get("PROMUS_DEVNET") or home / "devnet").expanduser().absolute()


def in_use_file(home: Path) -> Path:
    """Names the agent that `promus agents use` chose."""
    return home / "agent-in-use"


def check_agent_name(name: str) -> str:
    if not _AGENT_NAME.fullmatch(name):
        raise ConfigError(
            f"{name!r} cannot name an agent: use up to 64 letters, digits, '-' and '_'."
        )
    return name


@attrs.frozen
class AgentFolder:
    """The paths of one agent, at `<home>/agents/<name>` or, if embedded, `<home>/apps/<name>`."""

    root: Path

    @property
    def config_file(self) -> Path:
        return self.root / "config.toml"

    @property
    def state_file(self) -> Path:
        return self.root / "state.db"

    @property
    def keys_file(self) -> Path:
        return self.root / "keys.json"

    @property
    def memory(self) -> Path:
        """Holds the two partitions, `agent/` and `user/`."""
        return self.root / "memory"

    @property
    def activity(self) -> Path:
        return self.root / "activity"

    @property
    def checkpoint(self) -> Path:
        return self.root / "checkpoint"

    @property
    def cache(self) -> Path:
        """What can be rebuilt, such as the search index."""
        return self.root / "cache"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def workspaces(self) -> Path:
        """Outside `root`, because tools may work here but never see the agent's state."""
        return self.root.parents[1] / "workspaces" / self.root.parent.name / self.root.name

    def scope(self, principal: Principal) -> Path:
        """A guest's or peer's own notes, which never leave this host."""
        return self.root / "scopes" / _folder_name(principal)

    def workspace(self, principal: Principal) -> Path:
        return self.workspaces / _folder_name(principal)

    @property
    def is_ours(self) -> bool:
        return (self.root / _MARKER).exists()

    def mark(self) -> None:
        """Say that Promus wrote this folder."""
        write_atomically(self.root / _MARKER, b"")

    def claim(self) -> None:
        """Create the folder, unless another program, such as the TypeScript Promus, has used it."""
        if self.is_ours:
            return
        try:
            make_private_folder(self.root)
            if any(not name.startswith(".") for name in os.listdir(self.root)) and not self.is_ours:
                raise ConfigError(
                    f"{self.root} holds files that Promus did not write. "
                    "Choose another name for the agent, or another PROMUS_HOME."
                )
            self.mark()
        except OSError as error:
            raise StorageError(
                f"Cannot create {self.root}: {error.strerror}. Choose another PROMUS_HOME."
            ) from error


def _folder_name(principal: Principal) -> str:
    # A digest, since ids may hold slashes and may differ only by case.
    return hashlib.sha256(principal.key.encode()).hexdigest()[:32]
