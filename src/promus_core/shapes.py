"""Checks outside data against Python types: settings, tool arguments and typed answers."""

import difflib
from collections.abc import Collection
from typing import Any, Generic, TypeVar

import msgspec
import msgspec.inspect as kinds

T = TypeVar("T")


class ShapeError(ValueError):
    """The data does not fit the type. The message says where and why."""


class Shape(Generic[T]):
    """An attrs class, dataclass, pydantic model, enum, literal, or any container of them."""

    def __init__(self, annotation: type[T]) -> None:
        self._annotation = annotation
        self._kind = kinds.type_info(annotation)

    def convert(self, data: object, prefix: str = "") -> T:
        """Validate plain data. `prefix` is its place in a larger document, such as "plugin.x."."""
        _check_names(data, self._kind, prefix)
        try:
            return msgspec.convert(data, self._annotation, dec_hook=_build_foreign)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$")
            where = f"{prefix}{place.rstrip('`').lstrip('.')}".rstrip(".")
            raise ShapeError(f"{f'{where}: ' if where else ''}{problem.rstrip('.')}.") from error

    def json_schema(self) -> dict[str, Any]:
        """The type as JSON Schema, with its own definition at the top."""
        definitions: dict[str, Any] = {}

        def describe_foreign(annotation: Any) -> dict[str, Any]:
            if not hasattr(annotation, "model_json_schema"):
                raise NotImplementedError
            schema: dict[str, Any] = annotation.model_json_schema()
            definitions.update(schema.pop("$defs", {}))
            return schema

        schema = msgspec.json.schema(self._annotation, schema_hook=describe_foreign)
        definitions |= schema.pop("$defs", {})
        if reference := schema.pop("$ref", None):
            name = reference.rpartition("/")[2]
            recursive = f'"{reference}"'.encode() in msgspec.json.encode(definitions)
            schema = {**(definitions[name] if recursive else definitions.pop(name)), **schema}
        schema.pop("title", None)
        return {**schema, "$defs": definitions} if definitions else schema


def suggestion(word: str, known: Collection[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    by_spelling = {name.lower(): name for name in known}
    if near := difflib.get_close_matches(word[:100].lower(), by_spelling, n=1):
        return f"Did you mean {by_spelling[near[0]]!r}?"
    return f"Choose from: {', '.join(sorted(known))}." if known else "None is expected here."


def _build_foreign(annotation: Any, data: object) -> object:
    if not hasattr(annotation, "model_validate"):
        raise NotImplementedError
    return annotation.model_validate(data)


def _check_names(data: object, kind: kinds.Type, prefix: str) -> None:
    """msgspec skips unknown keys of attrs classes and dataclasses, which would hide a typo."""
    if not isinstance(data, dict | list | str):
        return
    match kind, data:
        case kinds.Metadata(type=inner), _:
            _check_names(data, inner, prefix)
        case kinds.UnionType(types=choices), _:
            for choice in choices:
                if len(choices) == 2 or not isinstance(choice, kinds.StructType):
                    _check_names(data, choice, prefix)
        case kinds.DataclassType() | kinds.StructType() | kinds.TypedDictType(), dict(table):
            known = {field.encode_name: field.type for field in kind.fields}
            for key, value in table.items():
                if key in known:
                    _check_names(value, known[key], f"{prefix}{key}.")
                elif key != getattr(kind, "tag_field", None):
                    raise ShapeError(f"unknown key {prefix + key!r:.120}. {suggestion(key, known)}")
        case kinds.DictType(value_type=inner), dict(table):
            for key, value in table.items():
                _check_names(value, inner, f"{prefix}{key}.")
        case kinds.CollectionType(item_type=inner), list(items):
            for item in items:
                _check_names(item, inner, prefix)
        case kinds.LiteralType(values=values), str(word) if word not in values:
            hint = suggestion(word, [str(value) for value in values])
            raise ShapeError(f"{prefix.rstrip('.')} cannot be {word!r:.120}. {hint}")
