"""A page of a text file, or of a folder, in memory that does not grow with the file."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from promus_core import ToolError
from promus_core.tools import PathGuard

PAGE_CHARACTERS = 40_000


def read_lines(file: BinaryIO, first: int, limit: int) -> str:
    lines = islice(_lines(file), first - 1, None)
    numbered = (f"{number}\t{_decode(line)}" for number, line in enumerate(lines, first))
    return _page(numbered, first, limit)


def list_folder(guard: PathGuard, real: Path, first: int, limit: int) -> str:
    with guard.open_folder(real) as folder:
        descriptor = os.open(".", os.O_RDONLY, dir_fd=folder)
    try:
        entries = sorted(
            (entry.name, "/" if entry.is_dir(follow_symlinks=False) else "")
            for entry in os.scandir(descriptor)
        )
    finally:
        os.close(descriptor)
    visible = (name + mark for name, mark in entries if guard.can_see(real / name))
    return _page(islice(visible, first - 1, None), first, limit)


def _page(lines: Iterator[str], first: int, limit: int) -> str:
    page: list[str] = []
    room = PAGE_CHARACTERS
    for line in lines:
        if len(page) == limit or (page and len(line) > room):
            return "\n".join([*page, f"[More follows: read again with offset={first + len(page)}]"])
        page.append(line)
        room -= len(line) + 1
    if not page and first > 1:
        raise ToolError(f"It has fewer than {first} lines. Use a smaller offset.")
    return "\n".join(page) or "(empty)"


def _lines(file: BinaryIO) -> Iterator[bytes]:
    while line := file.readline(PAGE_CHARACTERS):
        tail, dropped = line, 0
        while tail and not tail.endswith(b"\n"):
            tail = file.readline(1 << 20)
            dropped += len(tail)
        yield line + b"[line cut: %d more bytes]" % dropped if dropped else line


def _decode(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="replace").removesuffix("\n").removesuffix("\r")
