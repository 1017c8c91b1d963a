"""Templates, and how values are written in them. Everything is escaped."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import jinja2
import msgspec
from aiohttp import web
from markupsafe import Markup

from promus_cli.terminal import local_time, printable
from promus_core.chain import ETHER, format_ether
from promus_core.unseen import spelled_out


def render(template: str, *, code: int = 200, **values: Any) -> web.Response:
    text = _TEMPLATES.get_template(template).render(values)
    return web.Response(text=text, status=code, content_type="text/html")


def _as_text(value: object) -> object:
    """Marks that hide or reorder text are spelled out, as in the terminal."""
    return value if isinstance(value, Markup) else printable(str(value))


def _prose(message: str) -> Markup:
    """One of the SDK's messages, whose commands are in backticks."""
    pieces = enumerate(printable(message).split("`"))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(piece) if place % 2 else piece for place, piece in pieces)


def _rounded_ether(wei: int) -> str:
    return f"{Decimal(f'{Decimal(wei) / ETHER:.4g}').normalize():f} ETH"


def _dollars(amount: Decimal) -> str:
    return f"${amount:.4f}" if 0 < amount < Decimal("0.1") else f"${amount:,.2f}"


def _short(text: str) -> str:
    """An address, hash or reference, by its ends."""
    return text if len(text) < 24 else f"{text[:10]}…{text[-8:]}"


def _time(timestamp: float) -> str:
    try:
        return local_time(timestamp)
    except (OverflowError, ValueError):  # a stranger can set a deadline beyond the calendar
        return "out of range"


def _span(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) > 1:
            return f"{count:,} {unit}s"
    return "about a minute"


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _plain(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("promus_cli.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_as_text,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "day": lambda timestamp: f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d}",
    "dollars": _dollars,
    "ether": _rounded_ether,
    "exact_ether": format_ether,
    "plain": _plain,
    "plural": _plural,
    "prose": _prose,
    "short": _short,
    "span": _span,
    "spelled_out": spelled_out,
    "time": _time,
}
