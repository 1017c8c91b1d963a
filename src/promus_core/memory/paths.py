"""The names of notes: `user/prefs.md`, `agent/persona.md`."""

import re
import unicodedata

from promus_core.errors import NoteError

AGENT, USER = PARTITIONS = ("agent", "user")
PERSONA = "agent/persona.md"
IDENTITY = "agent/identity.md"
SKILLS = "agent/skills"
SKILL_FILE = "SKILL.md"
INDEX_FILE = "MEMORY.md"

MAX_PATH_BYTES = 512
MAX_NAME_BYTES = 255
MAX_DEPTH = 12

_JOINERS = re.compile("[\u200c\u200d]")  # part of Persian and Indic spelling, and of emoji


def path_key(path: str) -> str:
    """The same for any two spellings that some file system takes for one file."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFKC", _JOINERS.sub("", path).casefold()).casefold()


def split_path(path: str) -> list[str]:
    """The names in a relative path that stays inside its folder."""
    if len(path) > MAX_PATH_BYTES or len(path.encode(errors="replace")) > MAX_PATH_BYTES:
        raise _refusal(path, f"it is longer than {MAX_PATH_BYTES} bytes. Shorten it")
    if not path.isprintable() and not _is_printable(path):
        raise _refusal(path, "it holds a control character. Remove it")
    if path.startswith("/") or "\\" in path:
        raise _refusal(path, "it must be relative, with '/' between its names")
    names = [name for name in path.split("/") if name not in ("", ".")]
    if not 0 < len(names) <= MAX_DEPTH:
        raise _refusal(path, f"it must have 1 to {MAX_DEPTH} names")
    for name in names:
        if _JOINERS.sub("", name).startswith("."):
            raise _refusal(path, "no name in it may start with a dot")
        if len(name.encode()) > MAX_NAME_BYTES:
            raise _refusal(path, f"a name in it is longer than {MAX_NAME_BYTES} bytes. Shorten it")
    return names


def note_path(path: str) -> str:
    """Check a note's path, and give the names that mean something to Promus their one spelling."""
    first, *rest = split_path(path)
    partition = path_key(first)
    if partition not in PARTITIONS or not rest:
        raise _refusal(path, "it must start with user/ or agent/, as in user/prefs.md")
    if not is_markdown(rest[-1]):
        raise _refusal(path, "it must end in .md")
    top = path_key(rest[0])
    if top == INDEX_FILE.lower():
        raise _refusal(path, f"{INDEX_FILE} is the generated index. Choose another name")
    if f"{partition}/{top}" in (PERSONA, IDENTITY, SKILLS):
        rest[0] = top
    if f"{partition}/{top}" == SKILLS and path_key(rest[-1]) == SKILL_FILE.lower():
        rest[-1] = SKILL_FILE
    return "/".join([partition, *rest])


def is_markdown(name: str) -> bool:
    return name[-3:].lower() == ".md"


def partition_of(path: str) -> str:
    return path.partition("/")[0]


def in_skills(path: str) -> bool:
    return path.startswith(f"{SKILLS}/")


def _is_printable(path: str) -> bool:
    # macOS puts a narrow no-break space in the names of screenshots.
    return all(c.isprintable() or unicodedata.category(c) == "Zs" for c in _JOINERS.sub("", path))


def _refusal(path: str, reason: str) -> NoteError:
    return NoteError(f"Cannot use the path {path[:80]!r}: {reason}.")
