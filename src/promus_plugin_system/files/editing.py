"""Exact replacement that leaves every other byte of a file as it was."""

from promus_core import ToolError
from promus_plugin_system.files.disk import is_binary, require_small


def replace_text(content: bytes, old: str, new: str, *, everywhere: bool) -> tuple[bytes, int]:
    """The changed content and the number of replacements. CRLF and LF match each other."""
    if is_binary(content):
        raise ToolError("That is a binary file. Change it with a command.")
    sought, given = _with_lf(old.encode()), _with_lf(new.encode())
    if not sought or sought == given:
        raise ToolError("`old` must hold some text, and differ from `new`.")
    plain = _with_lf(content)
    count = plain.count(sought)
    if count == 0:
        raise ToolError("`old` is not in the file. Read it again, and copy the text exactly.")
    if not everywhere and plain.find(sought) != plain.rfind(sought):
        raise ToolError(
            f"`old` occurs {max(count, 2)} times. Add the lines around it, or set `replace_all`."
        )
    if 2 * content.count(b"\r\n") > content.count(b"\n"):
        given = given.replace(b"\n", b"\r\n")
    require_small(len(content) + count * (len(given) - len(sought)))
    if plain == content:
        return given.join(content.split(sought)), count

    kept, position = [], 0
    for piece in plain.split(sought):
        end = _skip(content, position, piece)
        kept.append(content[position:end])
        position = _skip(content, end, sought)
    return given.join(kept), count


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n")


def _skip(content: bytes, position: int, plain: bytes) -> int:
    """Where `plain` ends, given that it starts at `position` with line ends of either kind."""
    *lines, last = plain.split(b"\n")
    for line in lines:
        position += len(line)
        position += 2 if content.startswith(b"\r\n", position) else 1
    return position + len(last)
