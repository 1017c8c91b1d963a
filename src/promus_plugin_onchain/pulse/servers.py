"""Requests to servers that the operator named, which may be on a private network."""

import os
from collections.abc import Mapping

from promus_core.redaction import declare_secret
from promus_core.safe_http import Response, SafeHttp

_ANYWHERE = ("0.0.0.0/0", "::/0")
_LARGEST_ANSWER = 1 << 20


async def post(url: str, body: object, headers: Mapping[str, str]) -> Response:
    """No redirect is followed, so that the secrets in it go to that server alone."""
    async with SafeHttp(allow=_ANYWHERE, max_bytes=_LARGEST_ANSWER) as http:
        return await http.post(url, json=body, headers=headers, follow_redirects=False)


def optional_secret(variable: str) -> str:
    declare_secret(variable)
    return os.environ.get(variable, "").strip()
