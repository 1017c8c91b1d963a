"""`${NAME}` in a server's entry, which keeps secrets out of the config."""

import os
import re
from collections.abc import Callable

import attrs

from promus_core import ConfigError
from promus_core.redaction import declare_secret
from promus_plugin_system.settings import McpServer, refuse_own_variable

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def with_values(server: McpServer, change: Callable[[str, str, str], str]) -> McpServer:
    """A copy with each text value replaced by `change(field, key, value)`."""
    previous = ("", *server.args)  # an argument is known by the option before it
    return attrs.evolve(
        server,
        command=server.command and change("command", "", server.command),
        url=server.url and change("url", "", server.url),
        args=tuple(change("args", *pair) for pair in zip(previous, server.args, strict=False)),
        env={key: change("env", key, value) for key, value in server.env.items()},
        headers={key: change("headers", key, value) for key, value in server.headers.items()},
    )


def expand(server: McpServer) -> McpServer:
    def fill(reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if not server.trusted:
            refuse_own_variable(name)
        if name.startswith("PROMUS_MCP_"):
            declare_secret(name)
        if (value := os.environ.get(name) or default) is None:
            raise ConfigError(f"It needs the variable {name}. Set it in $PROMUS_HOME/.env.")
        return value

    return with_values(server, lambda _field, _key, value: VARIABLE.sub(fill, value))
