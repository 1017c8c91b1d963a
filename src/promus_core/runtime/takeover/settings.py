"""Which of another host's settings may come to this one.

A thief with the agent's keys can write a checkpoint, and is after this host's secrets, such as the
operator's key. So only settings known to be harmless come unasked, and any new kind needs trust.
"""

import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal

import attrs
import tomlkit

from promus_core.config import Config, read_toml_text
from promus_core.errors import ConfigError
from promus_core.files import write_atomically
from promus_core.locks import Locks
from promus_core.runtime.takeover.safety import safe_value

PREVIOUS = "config.previous.toml"

_FROM_THE_TOKEN = ("network", "identity")
_BY_ENTRY = ("plugin", "networks", "storage")  # each entry of these is a setting of its own
_ENDPOINTS = ("networks", "storage")
_CAUTIONS = {
    "approvals": "it asks you less often",
    "brain": "it names a model's server, file, key or price",
    "limits": "it lets the model cost more",
    "plugins": "it runs a plugin that is not Promus's own",
    "plugin": "the plugin does not declare all of it safe",
    "tools": "it may enable a tool that is off here",
    **dict.fromkeys(("guests", "peers", "principals"), "it grants tools"),
    "sandbox": "it decides whether commands run in a sandbox",
    "workspace": "it opens folders to the model",
    "networks": "it chooses whom to believe about a chain",
    "storage": "it chooses where blocks and credentials go",
}
_LOOPBACK = re.compile(r"://(?:localhost|127\.[\d.]+|\[::1\])(?:[:/]|$)", re.IGNORECASE)
_MAX_DEPTH = 12


@attrs.frozen
class Setting:
    """One part of `config.toml`. `toml` is empty if the other host does not have it.

    It `comes` with the checkpoint, only with trust, or never; `reason` explains the last two.
    A key may appear twice: first the part that is safe, then the whole, which needs trust.
    """

    key: str
    toml: str
    comes: Literal["always", "trusted", "never"]
    reason: str | None = None

    def is_applied(self, trust: bool) -> bool:
        return self.comes == "always" or (trust and self.comes == "trusted")


def split_settings(text: str) -> dict[str, Any]:
    """The settings by key, such as `approvals` or `plugin.system`."""
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"The settings are not valid TOML: {error}.") from error
    found: dict[str, Any] = {}
    for key, value in document.items():
        if key in _BY_ENTRY and isinstance(value, dict):
            found |= {f"{key}.{name}": entry for name, entry in value.items()}
        elif key not in _FROM_THE_TOKEN and "." not in key:
            found[key] = value
    return found


def nest_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        table, dot, name = key.partition(".")
        nested[table] = {**nested.get(table, {}), name: value} if dot else value
    return nested


def compare_settings(
    config: Config, ours: Mapping[str, Any], theirs: Mapping[str, Any], kept: Collection[str] = ()
) -> tuple[Setting, ...]:
    """What would change if `theirs` replaced `ours`, apart from the keys in `kept`."""
    changes = []
    for key in dict.fromkeys([*theirs, *ours]):
        if key in kept or ours.get(key) == theirs.get(key):
            continue
        if key in theirs:
            changes += _judge(config, key, theirs[key], ours.get(key))
        elif (safe := safe_value(config, key, None, ours[key])) != ours[key]:
            changes.append(Setting(key, _as_toml(key, safe), "always"))
    return tuple(changes)


def with_settings(text: str, settings: Collection[Setting], *, trust: bool) -> str:
    """`text` with these changes. What is held back goes in as comments, to be enabled by hand."""
    document = tomlkit.parse(text)
    for setting in settings:
        if setting.is_applied(trust):
            _replace(document, setting)
    notes = [_as_comment(each) for each in settings if not each.is_applied(trust)]
    return "\n".join([tomlkit.dumps(document), *(note for note in notes if note not in text)])


def apply_settings(config: Config, settings: Collection[Setting], *, trust: bool) -> Config:
    """Change `config.toml`, keeping a copy of it as it was."""
    if not settings:
        return config
    file = config.folder.config_file
    with Locks(config.folder.locks).hold_blocking("config"):
        before = read_toml_text(file)
        after = with_settings(before, settings, trust=trust)
        changed = config.with_toml(after)
        write_atomically(file.with_name(PREVIOUS), before.encode())
        write_atomically(file, after.encode(), durable=True)
    return changed


def _replace(document: tomlkit.TOMLDocument, setting: Setting) -> None:
    table, dot, name = setting.key.partition(".")
    value = document.pop(table).unwrap() if dot and table in document else {}
    document.pop(table, None)
    value.pop(name, None)
    if setting.toml:
        new = tomllib.loads(setting.toml)[table]
        document[table] = value | new if dot else new
    elif value:
        document[table] = value


def _as_comment(setting: Setting) -> str:
    lines = [f"From another host, and not in force here: {setting.reason}."]
    lines += setting.toml.strip().splitlines()
    # No character that could end a comment, so that nothing in one becomes a setting.
    return "".join(f"# {line if line.isprintable() else ascii(line)}\n" for line in lines)


def _as_toml(key: str, value: Any) -> str:
    return "" if value is None else tomlkit.dumps(nest_settings({key: value}))


def _judge(config: Config, key: str, value: Any, ours: Any) -> list[Setting]:
    if _depth(value) > _MAX_DEPTH:
        return [Setting(key, "…", "never", "it is nested too deeply")]
    toml = _as_toml(key, value)
    try:
        config.with_toml(toml)
    except ConfigError:
        return [Setting(key, toml, "never", "this version of Promus does not accept it")]
    if reason := _why_it_stays(config, key, value, ours):
        return [Setting(key, toml, "never", reason)]
    if (safe := safe_value(config, key, value, ours)) == value:
        return [Setting(key, toml, "always")]
    caution = _CAUTIONS.get(key.partition(".")[0], "it bears on this machine")
    whole = Setting(key, toml, "trusted", caution)
    return [whole] if safe == ours else [Setting(key, _as_toml(key, safe), "always"), whole]


def _why_it_stays(config: Config, key: str, value: Any, ours: Any) -> str | None:
    is_endpoint = key.partition(".")[0] in _ENDPOINTS
    if ours is not None and (is_endpoint or (key == "brain" and "base_url" in ours)):
        return "this host has its own"
    if key == f"networks.{config.network}":
        return "this host reaches that network in its own way"
    if is_endpoint and any(map(_LOOPBACK.search, _texts(value))):
        return "it names a server on the other machine"
    if key == "workspace" and not all(os.path.isdir(os.path.expanduser(each)) for each in value):
        return "it names a folder that this machine lacks"
    return None


def _texts(value: Any) -> Iterator[str]:
    """Every key and string."""
    if isinstance(value, str):
        yield value
    for item in [*value, *value.values()] if isinstance(value, dict) else _items(value):
        yield from _texts(item)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for each in level for item in _items(each)]:
        depth += 1
    return depth


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
