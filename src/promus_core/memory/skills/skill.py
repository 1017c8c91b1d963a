"""One skill, as its SKILL.md describes it."""

import re
from pathlib import Path

import attrs

from promus_core.errors import NoteError
from promus_core.memory import disk, frontmatter
from promus_core.memory.disk import UnusableError
from promus_core.memory.frontmatter import Document
from promus_core.memory.notes import MAX_DESCRIPTION_CHARS, Note, Visibility, first_line, scanned
from promus_core.memory.paths import SKILL_FILE, SKILLS
from promus_core.memory.skills.sources import OWN
from promus_core.memory.text import one_line

_NAME = re.compile(r"\w[\w.-]{0,63}")


@attrs.frozen
class Skill:
    """`source` is `agent`, `plugin:NAME`, `claude-code` or `claude-code:PLUGIN`."""

    name: str
    description: str
    when_to_use: str
    visibility: Visibility
    tags: tuple[str, ...]
    source: str
    model_invocable: bool
    folder: Path


def read_skill(file: str, source: str) -> tuple[Skill, str]:
    """The skill in a SKILL.md, and its body."""
    found = disk.read_bytes(file, file)
    if found is None:
        raise UnusableError(file, 1, "there is no such file. A skill is a folder with a SKILL.md")
    folder = Path(file).parent
    document = scanned(disk.decode(found[0], file), folder.name, file)
    return _describe(document, folder, source, file), document.body


def check_skill_note(note: Note) -> None:
    """Refuse to save under the skills' folder what would not load as a skill."""
    folder, _, name = note.path.removeprefix(f"{SKILLS}/").partition("/")
    if not name:
        raise NoteError(f"A skill is a folder. Save it as {SKILLS}/NAME/{SKILL_FILE}.")
    if name == SKILL_FILE:
        _describe(frontmatter.parse(note.text), Path(folder), OWN, note.path)


def _describe(document: Document, folder: Path, source: str, label: str) -> Skill:
    if doubt := document.doubt:
        raise UnusableError(label, doubt.line, f"{doubt.cause}. Correct it")
    names = (document.text("name"), folder.name)
    name = next(filter(_NAME.fullmatch, ("-".join(name.split()) for name in names)), None)
    if name is None:
        raise UnusableError(label, 1, "it needs a `name` of up to 64 letters, digits and '-'")
    description = document.text("description") or first_line(document.body)
    if not description:
        raise UnusableError(label, 1, "it says nothing about itself. Add a `description`")
    return Skill(
        name,
        one_line(description, MAX_DESCRIPTION_CHARS),
        one_line(document.text("when_to_use"), MAX_DESCRIPTION_CHARS),
        "public" if document.is_public else "private",
        document.tags,
        source,
        not document.is_on("disable_model_invocation"),
        folder,
    )
