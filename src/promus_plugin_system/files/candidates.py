"""Lists the files that a search should open: by ripgrep where it is installed, else by walking.

Both skip links, `.git` and what `.gitignore` excludes. Neither is trusted: a command can swap a
folder under them, so the search opens each file through the guard before it shows anything.
"""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias

from pathspec import GitIgnoreSpec

from promus_core import ToolError
from promus_core.tools import PathGuard
from promus_plugin_system.files import disk
from promus_plugin_system.programs import find_program

_Rules: TypeAlias = list[tuple[str, GitIgnoreSpec]]

_RIPGREP = "--no-config --no-messages --null --hidden --no-ignore-dot --no-ignore-global --crlf"
_GLOB_SYNTAX = re.compile(r"[^\w/.-]")


def list_candidates(
    guard: PathGuard, top: Path, pattern: str, names: list[str], deadline: float
) -> Iterator[str]:
    """Paths relative to `top`, sorted. They include all that match `pattern` and any of `names`."""
    above = _repository_above(guard, top)
    if ripgrep := find_program("rg", guard):
        command = [ripgrep, *_RIPGREP.split(), "--glob=!.git", *_exclusions(guard, top)]
        command += [] if above else ["--no-require-git", "--no-ignore-parent"]
        # As a type, because a --glob would bring back ignored files.
        command += [f"--type-add=wanted:{name}" for name in names] + ["-twanted"] * bool(names)
        command += ["--files-with-matches", f"--regexp={pattern}"] if pattern else ["--files"]
        seconds = deadline - time.monotonic()
        done = subprocess.run(
            [*command, "."], cwd=top, env={}, capture_output=True, timeout=seconds
        )
        if not done.stderr:  # or else the pattern has syntax that ripgrep lacks, such as look-ahead
            found = os.fsdecode(done.stdout).split("\0")[:-1]
            return (path[2:] for path in sorted(found))
    rules = []
    for base, spec in (rule for folder in above[:-1] for rule in _rules_of(guard, folder)):
        # Someone who names an ignored folder means to search it.
        others = [one for one in spec.patterns if not one.match_file(f"{top}/".removeprefix(base))]
        rules.append((base, GitIgnoreSpec(others)))
    return _walk(guard, top, "", rules)


def _repository_above(guard: PathGuard, top: Path) -> list[Path]:
    """The folders from the root of `top`'s repository down to `top`; none outside a repository."""
    folders = list(takewhile(guard.can_see, (top, *top.parents)))
    for depth, folder in enumerate(folders):
        if os.path.lexists(folder / ".git"):
            return folders[depth::-1]
    return []


def _exclusions(guard: PathGuard, top: Path) -> list[str]:
    """Even the time that a pattern takes over a secret would tell something about it."""
    below = (place for place in guard.places.hidden.existing if place.is_relative_to(top))
    escaped = (_GLOB_SYNTAX.sub(r"\\\g<0>", str(place.relative_to(top))) for place in below)
    return [f"--glob=!/{path}" for path in escaped]


def _walk(guard: PathGuard, top: Path, prefix: str, rules: _Rules) -> Iterator[str]:
    folder = top / prefix
    rules = rules + _rules_of(guard, folder)
    names = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                names.append(f"{entry.name}/")
            elif entry.is_file(follow_symlinks=False):
                names.append(entry.name)
    for name in sorted(names):
        if name in (".git", ".git/") or _is_ignored(os.path.join(folder, name), rules):
            continue
        if not name.endswith("/"):
            yield prefix + name
        elif guard.can_see(folder / name):
            yield from _walk(guard, top, prefix + name, rules)


def _rules_of(guard: PathGuard, folder: Path) -> _Rules:
    rules: _Rules = []
    for file in filter(os.path.isfile, (folder / ".git/info/exclude", folder / ".gitignore")):
        with suppress(OSError, ToolError):
            lines = (disk.load(guard, file) or b"").decode("utf-8-sig", errors="replace")
            spec = GitIgnoreSpec.from_lines(filter(_is_pattern, lines.splitlines()))
            rules.append((os.path.join(folder, ""), spec))
    return rules


def _is_pattern(line: str) -> bool:
    """git skips a line that it cannot parse."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: str, rules: _Rules) -> bool:
    for base, spec in reversed(rules):
        if (verdict := spec.check_file(path.removeprefix(base)).include) is not None:
            return verdict
    return False
