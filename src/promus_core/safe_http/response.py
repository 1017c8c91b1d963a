"""A whole response, and the ways in which a request fails."""

import codecs
from collections.abc import Mapping
from typing import Any, Self

import attrs
import msgspec

from promus_core.errors import PromusError


class HttpError(PromusError):
    """A request was refused, failed, or passed a limit."""


class RefusedAddressError(HttpError):
    """The host is not on the public internet, so nothing was sent to it."""


@attrs.frozen(kw_only=True)
class Response:
    url: str
    """Where the answer came from, after any redirects."""
    status_code: int
    headers: Mapping[str, str] = attrs.field(repr=False)
    """Names match in any case."""
    content: bytes = attrs.field(repr=False)
    media_type: str
    encoding: str
    location: str | None = None
    """The absolute target of a redirect that was not followed."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status_code < 300

    @property
    def text(self) -> str:
        return self.content.decode(self.encoding, errors="replace").removeprefix("\ufeff")

    def json(self) -> Any:
        try:
            return msgspec.json.decode(self.content.removeprefix(codecs.BOM_UTF8))
        except (ValueError, RecursionError) as error:
            raise HttpError(f"{self.url} did not answer with JSON. Check the URL.") from error

    def raise_for_status(self) -> Self:
        if not self.is_success:
            fix = "Try again later" if self.status_code >= 500 else "Check the request"
            raise HttpError(f"{self.url} answered with HTTP {self.status_code}. {fix}.")
        return self
