"""Printing and asking. Text from models, notes and peers cannot control the terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import zip_longest
from pathlib import PurePath

import click
import msgspec

from promus_core import Notice

# Control characters but for tab and newline, and the marks that reorder text on screen.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LARGEST_EXACT_JSON_NUMBER = 2**53
_BAR_WIDTH = 20
_MAX_PIPED_BYTES = 16 << 20


def printable(text: str) -> str:
    """`text` with each unsafe character spelled out, as `\\x1b` is."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "", *, end: str = "\n") -> None:
    click.echo(printable(text) + end, nl=False)


def remark(text: str, *, end: str = "\n") -> None:
    """Progress and warnings go to stderr, so that stdout holds the result alone."""
    click.echo(click.style(printable(text), dim=True) + end, nl=False, err=True)


async def show_notice(notice: Notice) -> None:
    remark(f"Notice: {notice.message}")


def show_progress(doing: str, done: int, total: int) -> None:
    """One line that rewrites itself and goes when the work ends. Nothing without a terminal."""
    if sys.stderr.isatty():
        filled = _BAR_WIDTH * done // max(total, 1)
        bar = f"{doing} [{'#' * filled:.<{_BAR_WIDTH}}]" if done < total else ""
        click.echo(f"\r{bar}\x1b[K", nl=False, err=True)


def print_json(value: object) -> None:
    """One JSON value. Any field whose name ends in `wei` becomes a string, as big numbers do."""
    plain = msgspec.to_builtins(value, builtin_types=(bytes,), enc_hook=_path_as_text)
    click.echo(msgspec.json.encode(_for_json(plain)).decode())


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line for each row."""
    cells = [[" ".join(printable(str(cell)).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells)
    click.echo("".join(lines), nl=False)


def dollars(amount: Decimal) -> str:
    return f"${amount:.4f}"


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str, *, yes: bool) -> None:
    """Go on only with consent: `--yes`, or an answer at the terminal."""
    if yes:
        return
    if not is_interactive():
        raise click.UsageError(f"{printable(question)} There is no terminal to ask: pass --yes.")
    click.confirm(printable(question), abort=True, err=True)


def read_piped_text() -> str:
    """What was piped in, or nothing at a terminal."""
    if sys.stdin is None or is_interactive():
        return ""
    data = sys.stdin.buffer.read(_MAX_PIPED_BYTES + 1)
    if len(data) > _MAX_PIPED_BYTES:
        raise click.ClickException(f"The input is over {_MAX_PIPED_BYTES >> 20} MiB. Send less.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise click.ClickException("The input is not UTF-8 text. Convert it first.") from error


def local_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M:%S}"


def _path_as_text(value: object) -> str:
    if not isinstance(value, PurePath):
        raise NotImplementedError(f"{type(value).__name__} has no JSON form")
    return str(value)


def _for_json(value: object, key: str = "") -> object:
    match value:
        case dict():
            return {name: _for_json(item, str(name)) for name, item in value.items()}
        case list() | tuple():
            return [_for_json(item, key) for item in value]
        case bytes():
            return f"0x{value.hex()}"
        case str():
            return value.encode(errors="replace").decode()
        case int() if key.endswith("wei") or abs(value) > _LARGEST_EXACT_JSON_NUMBER:
            return str(value)
    return value
