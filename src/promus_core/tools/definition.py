"""A typed function as a tool: the signature is the schema, and the docstring its description."""

import hashlib
import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypedDict, TypeVar, Unpack, overload

import attrs
import docstring_parser
import msgspec

from promus_core.approvals import Effect
from promus_core.errors import ConfigError
from promus_core.shapes import Shape
from promus_core.tools.context import ToolContext

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_TIMEOUT_SECONDS = 120.0

_OPTIONS = "__promus_tool__"
_NAME = re.compile(r"[^\s*?\[\]]{1,200}")
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.]{1,64}")


@attrs.frozen(kw_only=True)
class Access:
    """What one call would touch, where that depends on its arguments."""

    effect: Effect | None = None
    """In place of the tool's declared effect."""
    path: Path | None = None
    """The file or folder that it reads or writes."""
    host: str | None = None
    """The host that it contacts."""
    own: bool = False
    """It writes only the principal's own memory or the plugin's own state."""
    ask: str | None = None
    """Why the operator must be asked in every mode."""
    danger: str | None = None
    """Why it is dangerous: shown with the question, and a refusal in strict mode."""
    summary: str | None = None
    """What the operator is shown, in place of the raw arguments."""
    scope: str | None = None
    """What a lasting approval covers, in place of these exact arguments."""


Assessor: TypeAlias = Callable[[ToolContext, Mapping[str, Any]], Access]


class ToolOptions(TypedDict, total=False):
    name: str
    effect: Effect
    access: Assessor
    timeout: float


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
def tool(function: F | None = None, /, **options: Unpack[ToolOptions]) -> F | Callable[[F], F]:
    """Give a function the `name`, `effect`, `access` or `timeout` that it has as a tool."""

    def mark(function: F) -> F:
        setattr(function, _OPTIONS, options)
        return function

    return mark if function is None else mark(function)


def api_name(name: str) -> str:
    """A name that model APIs accept. Distinct names stay distinct, whatever other tools exist."""
    if _PLAIN_NAME.fullmatch(name):
        return name.replace(".", "-")
    digest = hashlib.sha256(name.encode()).hexdigest()[:10]
    return f"{re.sub(r'[^A-Za-z0-9_]', '-', name)[:52]}--{digest}"


def dotted_name(name: str) -> str:
    """The name that `api_name` was given, unless it had to be shortened or respelled."""
    return name if "--" in name else name.replace("-", ".")


class Tool:
    """`plugin` is who registered it. With no `effect`, it is the host's own code and just runs."""

    def __init__(
        self, function: Callable[..., Any], plugin: str, **given: Unpack[ToolOptions]
    ) -> None:
        options: ToolOptions = {**getattr(function, _OPTIONS, {}), **given}
        if unknown := options.keys() - ToolOptions.__annotations__.keys():
            raise ConfigError(f"Tools have no option {unknown.pop()!r}.")
        described = getattr(function, "func", function)  # a partial's name and text are inside
        self.function = function
        self.plugin = plugin
        self.name: str = options.get("name") or getattr(described, "__name__", "")
        if not _NAME.fullmatch(self.name) or self.name == "<lambda>":
            raise ConfigError(f"{self.name or function!r} cannot name a tool. Give it a `name`.")
        self.api_name = api_name(self.name)
        self.effect = options.get("effect")
        self.access = options.get("access")
        self.timeout = options.get("timeout", DEFAULT_TIMEOUT_SECONDS)
        self.is_async = inspect.iscoroutinefunction(function)
        self.context_parameter: str | None = None
        docstring = docstring_parser.parse(inspect.getdoc(described) or "")
        notes = {parameter.arg_name: parameter.description for parameter in docstring.params}
        try:
            self._shape: Shape[msgspec.Struct] = Shape(self._arguments_type(notes))
            schema = self._shape.json_schema()
        except (TypeError, NameError) as error:
            raise ConfigError(f"The tool {self.name} cannot be described: {error}") from error
        description = (docstring.description or self.name).strip()
        self.declaration = msgspec.json.encode(
            {"name": self.api_name, "description": description, "input_schema": schema}
        )

    def validate(self, arguments: object) -> dict[str, Any]:
        """The function's keyword arguments. Raises `ShapeError` if the model's do not fit."""
        return msgspec.structs.asdict(self._shape.convert(arguments))

    def _arguments_type(self, notes: Mapping[str, str | None]) -> type[msgspec.Struct]:
        fields: list[Any] = []
        for name, parameter in inspect.signature(self.function, eval_str=True).parameters.items():
            annotation = parameter.annotation
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{name} cannot be passed by name. Use plain parameters.")
            if annotation is parameter.empty:
                raise TypeError(f"{name} has no type. Annotate it.")
            if annotation is ToolContext:
                self.context_parameter = name
            elif name not in getattr(self.function, "keywords", ()):  # a partial's are fixed
                if notes.get(name):
                    annotation = Annotated[annotation, msgspec.Meta(description=notes[name])]
                default = () if parameter.default is parameter.empty else (parameter.default,)
                fields.append((name, annotation, *default))
        return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
