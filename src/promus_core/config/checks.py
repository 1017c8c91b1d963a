"""Validators that hold for settings given in code as for those read from a file."""

from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

import attrs

from promus_core.errors import ConfigError
from promus_core.shapes import suggestion


def positive(_owner: object, field: "attrs.Attribute[Any]", value: Any) -> None:
    if value is not None and not (Decimal(value).is_finite() and value > 0):
        raise ConfigError(f"{field.name} must be above zero, not {value}.")


def not_negative(_owner: object, field: "attrs.Attribute[Any]", value: Any) -> None:
    if value is not None and not (Decimal(value).is_finite() and value >= 0):
        raise ConfigError(f"{field.name} must be zero or more, not {value}.")


def one_of(*choices: str) -> Callable[[object, "attrs.Attribute[Any]", Any], None]:
    def check(_owner: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        if value not in choices:
            hint = suggestion(str(value), choices)
            raise ConfigError(f"{field.name} cannot be {value!r}. {hint}")

    return check


def optional_decimal(value: Decimal | int | float | str | None) -> Decimal | None:
    try:
        return None if value is None else Decimal(str(value))
    except InvalidOperation as error:
        raise ConfigError(f'{value!r} is not a number. Write it like "0.25".') from error


def names(values: Iterable[str]) -> tuple[str, ...]:
    if isinstance(values, str):
        raise ConfigError(f"Expected a list of names. Write [{values!r}].")
    return tuple(values)
