"""YAML frontmatter as people type it.

Each top-level key is read by itself and keeps its source text. So one odd value spoils no other,
comments survive a save, every value is text, and an alias is never expanded.
"""

import re

import attrs
import yaml

MAX_FRONTMATTER_CHARS = 32 * 1024

_OPENING = re.compile(r"\s*+(?<![^\n])-{3,}+[^\S\n]*+\n")
_CLOSING = re.compile(r"^(?:-{3,}+|\.\.\.)[^\S\n]*+$", re.MULTILINE)
_KEY = re.compile(r"""["']?(\w[\w .-]{0,63}+)["']?\s*+:(?!//)""")
_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_SYNTAX = re.compile(r"""\s*+["'\[{|>&!#]|\n\s*+-\s""")  # any other value is plain text
_NULLS = ("~", "null")


@attrs.frozen
class Field:
    key: str
    values: tuple[str, ...]
    source: str


@attrs.frozen
class Doubt:
    """A place where the frontmatter could mean more than one thing."""

    line: int
    cause: str


@attrs.frozen
class Document:
    fields: tuple[Field, ...]
    body: str
    doubt: Doubt | None = None

    def values(self, key: str) -> list[str]:
        return [value for field in self.fields if field.key == key for value in field.values]

    def text(self, key: str) -> str:
        return ", ".join(self.values(key))

    def is_on(self, key: str) -> bool:
        return any(_word(value) in ("true", "yes", "on", "1") for value in self.values(key))

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, self.text("tags").split(","))))

    @property
    def is_public(self) -> bool:
        said = [field.values for field in self.fields if field.key == "visibility"]
        clear = all([_word(value) for value in values] == ["public"] for values in said)
        return bool(said) and clear and self.doubt is None

    @property
    def may_be_public(self) -> bool:
        """True also where a doubt keeps it private today, since an edit could lift the doubt."""
        sources = [field.source for field in self.fields if field.key == "visibility"]
        return "public" in " ".join(sources + self.values("visibility")).lower()


def parse(text: str) -> Document:
    """Split tidy text into its fields and its body."""
    opening = _OPENING.match(text)
    if not opening:
        return Document((), text)
    start = opening.end()
    line = text.count("\n", 0, start) + 1
    closing = _CLOSING.search(text, start)
    if not closing or closing.start() - start > MAX_FRONTMATTER_CHARS:
        cause = f"no `---` line closes the frontmatter within {MAX_FRONTMATTER_CHARS} characters"
        return Document((), text, Doubt(line - 1, cause) if _KEY.match(text, start) else None)
    fields, doubts = [], []
    for source in _top_level_entries(text[start : closing.start()]):
        field, fault = _read_field(source)
        fields.append(field)
        if fault:
            doubts.append(Doubt(line, fault))
        line += source.count("\n")
    if doubts and not any(field.key for field in fields):
        return Document((), text)  # prose between two horizontal rules
    return Document(tuple(fields), text[closing.end() :].lstrip("\n"), next(iter(doubts), None))


def compose(content: str, description: str | None, earlier: Document | None) -> str:
    """The file for tidy `content`. Earlier fields stay, unless `content` has the same key."""
    document = parse(content)
    fields = _overlay(earlier.fields if earlier else (), document.fields)
    if description and not description.isspace():
        value = " ".join(description.split())
        source = yaml.safe_dump({"description": value}, allow_unicode=True, width=float("inf"))
        fields = _overlay(fields, (Field("description", (value,), source),))
    if fields == document.fields:
        return content
    head = "".join(field.source for field in fields)
    return f"---\n{head}---\n{document.body}"


def _overlay(old: tuple[Field, ...], new: tuple[Field, ...]) -> tuple[Field, ...]:
    replaced = {field.key for field in new}
    places = {field.key: place for place, field in enumerate(old)}
    merged = [*(field for field in old if field.key not in replaced), *new]
    return tuple(sorted(merged, key=lambda field: places.get(field.key, len(old))))


def _top_level_entries(head: str) -> list[str]:
    """Each key with the lines that continue it. A comment stands alone, to outlive its key."""
    lines = head.split("\n")[:-1]
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    entries: list[list[str]] = []
    for indented in lines:
        line = indented[margin:]
        if entries and (not line or line[0].isspace() or line[0] in "-]}"):
            entries[-1].append(line)
        else:
            entries.append([line])
    return ["\n".join(entry) + "\n" for entry in entries]


def _read_field(source: str) -> tuple[Field, str | None]:
    """The field, and the cause if it is doubtful."""
    match = _KEY.match(source)
    if not match:
        harmless = source.isspace() or source.startswith("#")
        return Field("", (), source), None if harmless else "this line is not `key: value`"
    key = match[1].strip().lower().replace("-", "_")
    typed = source[match.end() :].lstrip(" \t\u00a0")
    plain = " ".join(typed.split())
    as_typed = Field(key, () if plain in _NULLS else (plain,), source)
    if not _SYNTAX.match(typed):
        return as_typed, None
    try:
        return Field(key, _scalars(f"key: {typed}".replace("\n\t", "\n  ")), source), None
    except yaml.MarkedYAMLError as error:
        unclosed = error.problem_mark and error.problem_mark.line >= source.count("\n")
        return as_typed, f"a quote or bracket in `{key}` is never closed" if unclosed else None
    except (yaml.YAMLError, ValueError):
        return as_typed, f"`{key}` holds a character that YAML forbids"


def _scalars(entry: str) -> tuple[str, ...]:
    """The value of a one-key mapping, if it is a scalar or a flat list."""
    scalars, collections = [], 0
    for event in yaml.parse(entry, _LOADER):
        if isinstance(event, yaml.ScalarEvent):
            scalars.append(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            collections += 1
            if collections > 2 or (collections == 2 and isinstance(event, yaml.MappingStartEvent)):
                return ()
    return tuple(value for value in scalars[1:] if value)


def _word(value: str) -> str:
    return value.partition(" #")[0].strip().lower()
