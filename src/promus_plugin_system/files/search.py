"""Finds files by name and lines by content."""

import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

import regex
from pathspec import GitIgnoreSpec

from promus_core import ToolError
from promus_core.tools import PathGuard
from promus_plugin_system.files.candidates import list_candidates
from promus_plugin_system.files.disk import is_binary, shown

MAX_RESULTS = 100
MAX_SECONDS = 30.0

Searcher: TypeAlias = Callable[[PathGuard, Path, str, str], str]

_LINE_CHARACTERS = 300
_BLOCK_BYTES = 1 << 20
_MAX_GLOBS = 100
_MAX_REPEAT = 100_000
_BRACES = regex.compile(r"\{([^{}]*)\}")
_COUNTED = regex.compile(r"\{(\d+)")


def search(guard: PathGuard, top: Path, pattern: str, glob: str) -> str:
    """`top` is a resolved folder or file. With no `pattern`, it lists the files."""
    results: list[str] = []
    try:
        for result in _results(guard, top, pattern, glob, time.monotonic() + MAX_SECONDS):
            if len(results) == MAX_RESULTS:
                return "\n".join([*results, "[There are more. Narrow the search to see them.]"])
            results.append(result)
    except (TimeoutError, subprocess.TimeoutExpired):
        results.append(f"[Stopped after {MAX_SECONDS:g} seconds. Narrow or simplify the search.]")
    return "\n".join(results) or "No matches."


def _results(
    guard: PathGuard, top: Path, pattern: str, glob: str, deadline: float
) -> Iterator[str]:
    excluding, glob = glob.startswith("!"), glob.removeprefix("!").removeprefix("./")
    globs = _expand_braces(glob) if glob else []
    expression, wanted = _compile(pattern, globs)
    if top.is_dir():
        names = [one.rstrip("/").rpartition("/")[2] for one in globs]
        # A last part that could name a folder says nothing about the names of the files in it.
        names = names if not excluding and all(name.startswith("*.") for name in names) else []
        candidates = list_candidates(guard, top, pattern, names, deadline)
    else:
        guard.open(top).close()  # so that a wrong path is an error, not an empty result
        top, candidates = top.parent, iter([top.name])
    for relative in candidates:
        _seconds_until(deadline)
        if not globs or wanted.match_file(relative) != excluding:
            yield from _search_file(guard, top / relative, expression, deadline)


def _compile(pattern: str, globs: list[str]) -> tuple["regex.Pattern[str] | None", GitIgnoreSpec]:
    # The library unrolls counted repeats as it compiles, at a cost that no timeout covers.
    unrolled = 1
    for count in _COUNTED.findall(pattern):
        unrolled *= max(int(count[:9]), 1)
    if unrolled > _MAX_REPEAT or "\0" in pattern:
        raise ToolError("The pattern holds a NUL, or repeats too much. Use + in place of {N}.")
    try:
        expression = regex.compile(pattern, regex.MULTILINE) if pattern else None
        return expression, GitIgnoreSpec.from_lines(globs)
    except (regex.error, ValueError, RecursionError) as error:
        raise ToolError(f"Bad pattern or glob: {error}. Escape special characters.") from error


def _expand_braces(glob: str) -> list[str]:
    globs = [glob]
    while len(globs) <= _MAX_GLOBS:
        pending = next(filter(None, map(_BRACES.search, globs)), None)
        if pending is None:
            return globs
        globs.remove(text := pending.string)
        head, tail = text[: pending.start()], text[pending.end() :]
        globs += [head + choice + tail for choice in pending[1].split(",")]
    raise ToolError(f"The glob has over {_MAX_GLOBS} alternatives. Use a simpler one.")


def _search_file(
    guard: PathGuard, real: Path, expression: "regex.Pattern[str] | None", deadline: float
) -> Iterator[str]:
    try:
        file = guard.open(real)
    except (ToolError, OSError):
        return
    with file:
        if expression is None:
            yield shown(guard, real)
            return
        for number, line in _matching_lines(file, expression, deadline):
            yield f"{shown(guard, real)}:{number}:{line}"


def _matching_lines(
    file: BinaryIO, expression: "regex.Pattern[str]", deadline: float
) -> Iterator[tuple[int, str]]:
    number = 1
    while (block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)) and not is_binary(block):
        text = block.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        position = counted = 0
        while position < len(text) and (found := _find(expression, text, position, deadline)):
            start = text.rfind("\n", 0, found.start()) + 1
            end = text.find("\n", found.start())
            end = len(text) if end < 0 else end
            line, position = text[start:end], end + 1
            # A match must lie within its line, as ripgrep's do.
            if start < len(text) and (within := _find(expression, line, 0, deadline)):
                number += text.count("\n", counted, start)
                counted = start
                yield number, _around(line, within.start())
        number += text.count("\n", counted)


def _find(
    expression: "regex.Pattern[str]", text: str, position: int, deadline: float
) -> "regex.Match[str] | None":
    return expression.search(text, position, timeout=_seconds_until(deadline), concurrent=True)


def _seconds_until(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


def _around(line: str, position: int) -> str:
    start = max(0, min(position - _LINE_CHARACTERS // 3, len(line) - _LINE_CHARACTERS))
    end = start + _LINE_CHARACTERS
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
