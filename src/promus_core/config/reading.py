"""Turns TOML into typed settings, with errors that name the key and the fix."""

import difflib
import re
import tomllib
from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect as shapes

from promus_core.errors import ConfigError

T = TypeVar("T")


def read_toml_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error


def parse_toml(text: str, source: object) -> dict[str, Any]:
    try:
        return tomllib.loads(text, parse_float=Decimal)  # so that an unquoted 0.01 stays exact
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{source} is not valid TOML: {error}. Correct that line.") from error


def structure(data: object, into: type[T], source: object, prefix: str = "") -> T:
    """Check `data` against an attrs class or a dataclass. `prefix` is its place in the file."""
    _check_keys(data, shapes.type_info(into), source, prefix)
    try:
        return msgspec.convert(data, into)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        key = f"{prefix}{place.rstrip('`').lstrip('.')}".rstrip(".")
        problem = re.sub(r"`object\b", "`table", problem).replace(" | null", "").rstrip(".")
        raise ConfigError(f"{source}: {f'{key}: ' if key else ''}{problem}.") from error
    except ConfigError as error:
        raise ConfigError(f"{source}: {error}") from error


def suggestion(word: str, known: Collection[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    by_spelling = {name.lower(): name for name in known}
    if near := difflib.get_close_matches(word.lower(), by_spelling, n=1):
        return f"Did you mean {by_spelling[near[0]]!r}?"
    return f"Choose from: {', '.join(sorted(known)) or 'nothing'}."


def _check_keys(data: object, shape: shapes.Type, source: object, prefix: str) -> None:
    match shape, data:
        case shapes.UnionType(types=choices), _:
            for choice in choices:
                _check_keys(data, choice, source, prefix)
        case shapes.DataclassType(fields=fields), dict(table):
            known = {field.name: field.type for field in fields}
            for key, value in table.items():
                if key not in known:
                    hint = suggestion(key, known)
                    raise ConfigError(f"{source}: unknown key {prefix + key!r}. {hint}")
                _check_keys(value, known[key], source, f"{prefix}{key}.")
        case shapes.DictType(value_type=inner), dict(table):
            for key, value in table.items():
                _check_keys(value, inner, source, f"{prefix}{key}.")
        case shapes.CollectionType(item_type=inner), list(items):
            for item in items:
                _check_keys(item, inner, source, prefix)
        case shapes.LiteralType(values=values), str(word) if word not in values:
            hint = suggestion(word, [str(value) for value in values])
            raise ConfigError(f"{source}: {prefix.rstrip('.')} cannot be {word!r}. {hint}")
