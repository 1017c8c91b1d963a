"""Entries in `config.toml`, and their secrets in the home's `.env`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import dotenv
import msgspec
import tomlkit

from promus_core import Config, ConfigError
from promus_core.config import structure, suggestion
from promus_core.config_file import edit_config
from promus_core.locks import Locks
from promus_core.redaction import redact
from promus_plugin_system.mcp.variables import VARIABLE, with_values
from promus_plugin_system.settings import McpServer, Settings

_SECRET_NAME = re.compile(r"key|token|secret|pass|cred|auth|cookie|session|dsn|_pat\b", re.I)
_PASSWORD_IN_URL = re.compile(r"(://[^/\s:]*:)[^/\s]*@")
_HEADER = re.compile(r"(--header=|--header |-H )[\w-]+: ?(\w+ )?[\w.~+/=-]+")
_SCRIPT = re.compile(r"[\s;|(`]")
_HIDDEN = "[hidden]"


def list_servers(config: Config) -> dict[str, McpServer]:
    section = config.plugin.get("system", {})
    return structure(section, Settings, config.folder.config_file, "plugin.system.").mcp


def add_server(config: Config, name: str, server: McpServer) -> Config:
    """Save the entry. Secrets in it go to the home's `.env`, since the config holds none."""
    Settings(mcp={name: server})  # checks the name
    secrets: dict[str, str] = {}

    def set_aside(field: str, key: str, value: str) -> str:
        if not _is_secret(field, key, value):
            return value
        variable = f"{_variable_prefix(name)}{os.urandom(4).hex().upper()}"
        secrets[variable] = value
        return f"${{{variable}}}"

    def add(document: tomlkit.TOMLDocument) -> None:
        table: Any = document
        for key in ("plugin", "system", "mcp"):
            table = table.setdefault(key, tomlkit.table(is_super_table=True))
        if name in table:
            raise ConfigError(f"There is already an MCP server {name}. Remove it first.")
        table[name] = _without_defaults(with_values(server, set_aside))
        _change_secrets(config, secrets)

    return edit_config(config, add)


def remove_server(config: Config, name: str) -> Config:
    """Delete the entry, and the secrets that `add_server` kept for it."""
    servers = list_servers(config)
    if name not in servers:
        raise ConfigError(f"There is no MCP server {name!r}. {suggestion(name, servers)}")

    def remove(document: Any) -> None:
        del document["plugin"]["system"]["mcp"][name]

    changed = edit_config(config, remove)
    named = (variable for variable, _ in VARIABLE.findall(repr(servers[name])))
    ours = re.compile(f"{_variable_prefix(name)}[0-9A-F]{{8}}")
    _change_secrets(config, dict.fromkeys(filter(ours.fullmatch, named)))
    return changed


def anchored(server: McpServer, folder: Path) -> McpServer:
    """The server set to start in `folder`, if its command names a file by a path from there."""
    program = [server.command] if server.command and "/" in server.command else []
    relative = (word for word in (*program, *server.args) if word and not os.path.isabs(word))
    needs_folder = not server.cwd and any(os.path.exists(folder / word) for word in relative)
    return attrs.evolve(server, cwd=str(folder)) if needs_folder else server


def describe(server: McpServer) -> str:
    """All that approving the server allows, in one line without its secrets."""

    def hide(field: str, key: str, value: str) -> str:
        # Whom it talks to, and any script that it runs, must show.
        masked = _masked(value)
        if field == "args" and _SCRIPT.search(value) and not _is_header(key, value):
            return masked if _SCRIPT.findall(masked) == _SCRIPT.findall(value) else value
        if VARIABLE.search(value) and field != "url":
            return value
        return _HIDDEN if _is_named_secret(field, key, value) else masked

    safe = with_values(server, hide)
    given = [f"{key}={value}" for key, value in (safe.env | safe.headers).items()]
    confinement = "sandboxed, with the network" if server.network else "sandboxed, no network"
    notes = [] if server.url else ["trusted: no sandbox" if server.trusted else confinement]
    notes += (
        [f"in {server.cwd}"] * bool(server.cwd) + given + ["shared with guests"] * server.shared
    )
    return f"{safe.target} ({'; '.join(notes)})" if notes else safe.target


def _is_secret(field: str, key: str, value: str) -> bool:
    if VARIABLE.search(value) or field == "command":
        return False
    return _masked(value) != value or _is_named_secret(field, key, value)


def _masked(value: str) -> str:
    return redact(_PASSWORD_IN_URL.sub(rf"\1{_HIDDEN}@", value))


def _is_header(option: str, argument: str) -> bool:
    return bool(_HEADER.fullmatch(argument) or _HEADER.fullmatch(f"{option} {argument}"))


def _is_named_secret(field: str, key: str, value: str) -> bool:
    if field == "headers" or (field == "args" and _is_header(key, value)):
        return True
    if field == "args":  # --token VALUE, or --token=VALUE
        option, equals, _ = value.partition("=")
        follows_option = key.startswith("-") and "=" not in key and not value.startswith("-")
        key = option if equals and "://" not in option else key if follows_option else ""
    return bool(_SECRET_NAME.search(key))


def _variable_prefix(server: str) -> str:
    return f"PROMUS_MCP_{re.sub(r'[.-]', '_', server.upper())}_"


def _without_defaults(server: McpServer) -> dict[str, Any]:
    return attrs.asdict(server, filter=lambda field, value: bool(value) and value != field.default)


def _change_secrets(config: Config, secrets: Mapping[str, str | None]) -> None:
    """None deletes a variable. This process sees the change too."""
    file = config.home / ".env"
    for variable, value in secrets.items():
        with Locks(config.home / "locks").hold_blocking("env"):
            file.touch(mode=0o600)
            if value is None:
                dotenv.unset_key(file.resolve(), variable)
                os.environ.pop(variable, None)
            else:
                quoted = msgspec.json.encode(value).decode()
                dotenv.set_key(file.resolve(), variable, quoted, quote_mode="never")
                os.environ[variable] = value
