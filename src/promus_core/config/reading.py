"""Turns TOML into typed settings, with errors that name the key and the fix."""

import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

from promus_core.errors import ConfigError
from promus_core.shapes import Shape, ShapeError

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
    try:
        return Shape(into).convert(data, prefix)
    except (ShapeError, ConfigError) as error:
        in_toml_words = str(error).replace("`object", "`table").replace(" | null", "")
        raise ConfigError(f"{source}: {in_toml_words}") from error
