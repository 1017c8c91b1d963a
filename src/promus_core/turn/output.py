"""Typed answers. The schema rides in the prompt, which leaves the cached prefix as it is."""

import re
from typing import Generic, TypeVar

import msgspec

from promus_core.errors import ConfigError
from promus_core.shapes import Shape, ShapeError

T = TypeVar("T")

MAX_CORRECTIONS = 2

_FENCED = re.compile(r"^```(?:json)?[ \t]*\n(.*)\n```", re.DOTALL | re.MULTILINE)


class OutputFormat(Generic[T]):
    def __init__(self, annotation: type[T]) -> None:
        try:
            self._shape = Shape(annotation)
            schema = msgspec.json.encode(self._shape.json_schema()).decode()
        except (TypeError, NameError) as error:
            raise ConfigError(f"{annotation!r} cannot be an output type: {error}") from error
        self.instruction = (
            f"Give your final answer as JSON alone, with no other text, to this schema: {schema}"
        )

    def parse(self, text: str) -> T:
        """Raises `ShapeError` with what the model should correct."""
        fenced = _FENCED.search(text)
        try:
            data = msgspec.json.decode(fenced[1] if fenced else text)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ShapeError(f"{error}.") from error
        return self._shape.convert(data)
