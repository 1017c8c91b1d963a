"""`fs.read`, `fs.search`, `fs.write` and `fs.edit`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from promus_core import Access, Image, ToolContext, ToolError
from promus_plugin_system.files import disk
from promus_plugin_system.files.checkpoints import Checkpoints
from promus_plugin_system.files.editing import replace_text
from promus_plugin_system.files.reading import list_folder, read_lines
from promus_plugin_system.toolkit import Toolkit

_IMAGE_STARTS = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
_MAX_PATTERN = 2000

_judged: ContextVar[Path] = ContextVar("judged_path")
"""The real path that the gate saw for this call."""


def read(ctx: ToolContext, path: str, offset: int = 1, limit: int = 2000) -> str | Image:
    """Read a text file as numbered lines, view an image, or list a folder."""
    if not (0 < offset < 2**40 and limit > 0):
        raise ToolError("`offset` is a line number from 1, and `limit` a number of lines.")
    with _reaching(ctx, path, write=False) as real:
        if real.is_dir():
            return list_folder(ctx.guard, real, offset, limit)
        with ctx.guard.open(real) as file:
            start = file.read(disk.SNIFFED_BYTES)
            file.seek(0)
            if start.startswith(_IMAGE_STARTS) or start[:4] + start[8:12] == b"RIFFWEBP":
                return ctx.require(Toolkit).read_image(file)
            if disk.is_binary(start):
                raise ToolError(
                    f"{path} is a binary file of {os.fstat(file.fileno()).st_size:,} bytes, not "
                    "UTF-8 text. Inspect or convert it with a command."
                )
            return read_lines(file, offset, limit)


def search(ctx: ToolContext, pattern: str = "", glob: str = "", path: str = ".") -> str:
    """Find lines by regex ((?i) ignores case), or with no pattern list files. Honours .gitignore.

    Args:
        glob: Such as *.py or src/**/*.{ts,tsx}
    """
    if len(pattern) + len(glob) > _MAX_PATTERN:
        raise ToolError(f"The pattern is over {_MAX_PATTERN:,} characters. Use a shorter one.")
    with _reaching(ctx, path, write=False) as real:
        return ctx.require(Toolkit).search(ctx.guard, real, pattern, glob)


def write(ctx: ToolContext, path: str, content: str) -> str:
    """Create or replace a file, and its folders."""
    disk.require_small(len(after := content.encode()))
    with _reaching(ctx, path, write=True) as real, ctx.require(Toolkit).editing:
        before = disk.load(ctx.guard, real)
        _change(ctx, real, before, after)
    return f"{'Created' if before is None else 'Replaced'} {path} ({len(after):,} bytes)."


def edit(ctx: ToolContext, path: str, old: str, new: str, replace_all: bool = False) -> str:
    """Replace exact text in a file. `old` must occur once, unless replace_all."""
    with _reaching(ctx, path, write=True) as real, ctx.require(Toolkit).editing:
        if (before := disk.load(ctx.guard, real)) is None:
            raise ToolError(f"There is no file {path}. Create it with fs.write.")
        after, count = replace_text(before, old, new, everywhere=replace_all)
        _change(ctx, real, before, after)
    return f"Made {count} replacement{'s' * (count > 1)} in {path}."


def assess_read(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    real = _judge(ctx, arguments)
    return Access(path=real, summary=f"Read {real}", scope=f"reading {real}")


def assess_search(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    real = _judge(ctx, arguments)
    sought = arguments["pattern"] or arguments["glob"] or "all files"
    return Access(path=real, summary=f"Search {real} for {sought}", scope=f"searching {real}")


def assess_write(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    real = _judge(ctx, arguments)
    return Access(path=real, summary=f"Write {real}:\n{arguments['content']}")


def assess_edit(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    real = _judge(ctx, arguments)
    each = " every" * arguments["replace_all"]
    change = f"replace{each}:\n{arguments['old']}\nwith:\n{arguments['new']}"
    return Access(path=real, summary=f"In {real}, {change}")


def _judge(ctx: ToolContext, arguments: Mapping[str, Any]) -> Path:
    _judged.set(real := ctx.guard.resolve(arguments["path"]))
    return real


@contextmanager
def _reaching(ctx: ToolContext, path: str, *, write: bool) -> Iterator[Path]:
    real = ctx.guard.resolve(path)
    if real != _judged.get():
        raise ToolError(f"{path} leads somewhere else than when it was checked. Try again.")
    ctx.guard.check(real, write=write)
    try:
        yield real
    except OSError as error:
        fix = "Check the path with fs.search."
        if real.is_relative_to("/tmp") and not ctx.guard.is_inside(real):
            fix = "Sandboxed commands have their own /tmp: reach their files with a command."
        raise ToolError(f"{path}: {error.strerror}. {fix}") from error


def _change(ctx: ToolContext, real: Path, before: bytes | None, after: bytes) -> None:
    if after != before:
        with Checkpoints(ctx.config, ctx.principal).recording(ctx.session, real, before, after):
            disk.replace(ctx.guard, real, after)
