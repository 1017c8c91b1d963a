"""The keys of `[plugin.system]`."""

import re
import shlex

import attrs

from promus_core import ConfigError

_SERVER_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


@attrs.frozen(kw_only=True)
class McpServer:
    """A program to start, or a URL. Values may name variables: `${NAME}`, `${NAME:-default}`."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = attrs.field(factory=dict)
    cwd: str | None = None
    """Where it starts. By default `$HOME`, where `npx` cannot find code that the model wrote."""
    url: str | None = None
    headers: dict[str, str] = attrs.field(factory=dict)
    network: bool = False
    """Whether its sandbox has the network."""
    trusted: bool = False
    """Whether it runs outside the sandbox, where it can read the agent's keys."""
    shared: bool = False
    """Whether guests and peers who are granted the MCP tools may use it."""
    start_seconds: float = 30

    def __attrs_post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ConfigError("An MCP server needs either a command or a url. Give exactly one.")
        if (self.url and (self.args or self.env or self.cwd)) or (self.command and self.headers):
            raise ConfigError(
                "Give `args`, `env` and `cwd` with a command, and `headers` with a url."
            )
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ConfigError("An MCP server's url must start with http:// or https://.")

    @property
    def target(self) -> str:
        return self.url or shlex.join([self.command or "", *self.args])


@attrs.frozen(kw_only=True)
class Settings:
    allow_network: bool = False
    """Whether the operator's commands may use the network without being asked about it."""
    env: tuple[str, ...] = ()
    """More environment variables to pass to the operator's commands."""
    allow_addresses: tuple[str, ...] = ()
    """Private addresses that `web.fetch` may reach for the operator."""
    mcp: dict[str, McpServer] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        for name in self.mcp:
            if not _SERVER_NAME.fullmatch(name):
                raise ConfigError(
                    f"{name!r:.80} cannot name an MCP server. "
                    "Use up to 64 letters, digits, '.', '-' and '_'."
                )
        for name in self.env:
            refuse_own_variable(name)


def refuse_own_variable(name: str) -> None:
    if name.startswith("PROMUS_") and not name.startswith("PROMUS_MCP_"):
        raise ConfigError(f"{name} is Promus's own, and is never passed on. Use another variable.")
