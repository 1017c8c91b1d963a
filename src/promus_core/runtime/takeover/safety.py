"""The part of another host's setting that is known to be safe. All else needs trust.

Each rule takes their value and ours, with None for one that is not set, and gives the value to put
in force. It may tighten what this host has, and never loosens it.
"""

import logging
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import attrs

from promus_core.config import Config, Limits, structure
from promus_core.grants import agent_limits
from promus_core.plugins import installed_plugins
from promus_core.principals import OPERATOR

logger = logging.getLogger(__name__)

_Table = dict[str, Any]
_Rule = Callable[[Any, Any], Any]

_MODES = ("off", "prompt", "strict")
_HOSTED = ("anthropic", "openai", "gemini")  # each gets only its own key, at its own address
_MODEL_KEYS = {"provider", "model", "thinking", "context_window", "max_output_tokens", "compaction"}
_LIMITS = tuple(attrs.fields_dict(Limits))


def safe_value(config: Config, key: str, theirs: Any, ours: Any) -> Any:
    """What the setting becomes without trust. Both values must have passed the config's checks."""
    table, _, name = key.partition(".")
    if table == "plugin":
        safe = _plugin_section(config, name, theirs or {}, ours or {})
    else:
        safe = _RULES.get(key, _keep)(theirs, ours)
    return None if safe == {} and theirs != {} else safe


def _take(theirs: Any, _ours: Any) -> Any:
    return theirs


def _keep(_theirs: Any, ours: Any) -> Any:
    return ours


def _take_if(is_safe: Callable[[Any, Any], bool]) -> _Rule:
    return lambda theirs, ours: theirs if is_safe(theirs, ours) else ours


def _by_key(rules: Mapping[str, _Rule], others: _Rule = _keep) -> _Rule:
    def rule(theirs: _Table | None, ours: _Table | None) -> _Table | None:
        before, after = ours or {}, theirs or {}
        values = {
            key: rules.get(key, others)(after.get(key), before.get(key)) for key in after | before
        }
        chosen = {key: value for key, value in values.items() if value is not None}
        return chosen if chosen or theirs == {} else None

    return rule


def _limits(theirs: _Table | None, ours: _Table | None) -> Any:
    """They guard this host's API key."""

    def no_higher(default: Any) -> _Rule:
        def cap(value: Any) -> Decimal:
            given = (each for each in (value, default, "Infinity") if each is not None)
            return Decimal(str(next(given)))

        return _take_if(lambda after, before: cap(after) <= cap(before))

    defaults = agent_limits(Config())
    return _by_key({name: no_higher(getattr(defaults, name)) for name in _LIMITS})(theirs, ours)


def _is_as_strict(theirs: str | None, ours: str | None) -> bool:
    return _MODES.index(theirs or "prompt") >= _MODES.index(ours or "prompt")


def _grants_no_more(theirs: list[str] | None, ours: list[str] | None) -> bool:
    return set(theirs or ()) <= set(ours or ())


def _grants_the_operator_no_more(theirs: list[str] | None, ours: list[str] | None) -> bool:
    """With no list, the operator has every tool."""
    return ours is None or (theirs is not None and _grants_no_more(theirs, ours))


def _grant(is_safe: Callable[[Any, Any], bool]) -> _Rule:
    """Its quotas lie within `limits`."""
    return _by_key({"tools": _take_if(is_safe), **dict.fromkeys((*_LIMITS, "memory_bytes"), _take)})


def _is_hosted(model: _Table | None) -> bool:
    return model is None or (
        model.keys() - {"fallback"} <= _MODEL_KEYS
        and model.get("provider", "anthropic") in _HOSTED
        and _is_hosted(model.get("fallback"))
    )


def _enables_no_tool(theirs: _Table | None, ours: _Table | None) -> bool:
    """Patterns overlap, so once this host has switched a tool off, they may only add to that."""
    before, after = _toggles(ours), _toggles(theirs)
    added = after[len(before) :]
    if all(is_on for _, is_on in before):
        return True
    return after[: len(before)] == before and not any(is_on for _, is_on in added)


def _toggles(table: _Table | None, prefix: str = "") -> list[tuple[str, bool]]:
    found: list[tuple[str, bool]] = []
    for key, value in (table or {}).items():
        is_table = isinstance(value, dict)
        found += _toggles(value, f"{prefix}{key}.") if is_table else [(prefix + key, value)]
    return found


def _plugins(theirs: list[str] | None, ours: list[str] | None) -> list[str] | None:
    """A plugin runs in this process, beside the keys."""
    known = {*(ours or ()), *(plugin.name for plugin in installed_plugins() if plugin.bundled)}
    return theirs and ([name for name in theirs if name in known] or (ours and []))


def _plugin_section(config: Config, name: str, theirs: _Table, ours: _Table) -> _Table:
    """The plugin decides, by its `Settings.without_trust`. None is imported on their word alone."""
    for plugin in installed_plugins():
        if plugin.name == name and (plugin.bundled or name in config.plugins):
            try:
                declared: Any = getattr(plugin.load(), "Settings", None)
                if hasattr(declared, "without_trust"):
                    structure(theirs, declared, "The checkpoint")
                    safe: _Table = declared.without_trust(theirs, ours)
                    structure(safe, declared, "The checkpoint")
                    return safe
            except Exception as error:  # neither a forged section nor a plugin may stop a restore
                logger.info("All of plugin.%s needs trust. %s", name, error)
    return ours


_RULES: dict[str, _Rule] = {
    # The first two reach only the agent's wallet, whose key the checkpoint's writer had.
    "allowances": _take,
    "wallet": _take,
    "skills": _take,
    "sync": _take,
    "plugins": _plugins,
    "limits": _limits,
    "tools": _take_if(_enables_no_tool),
    "brain": _take_if(lambda theirs, ours: _is_hosted(theirs) and _is_hosted(ours)),
    "sandbox": _take_if(lambda theirs, _ours: theirs == "auto"),
    "approvals": _by_key({"mode": _take_if(_is_as_strict), "expiry_seconds": _take}),
    "imports": _by_key(
        {"claude_code": _take_if(lambda theirs, ours: not theirs or ours is not False)}
    ),
    "guests": _grant(_grants_no_more),
    "peers": _grant(_grants_no_more),
    "principals": _by_key(
        {OPERATOR.key: _grant(_grants_the_operator_no_more)}, _grant(_grants_no_more)
    ),
}
