"""HTTP for URLs that a stranger may have chosen: public addresses only, bounded time and size."""

from promus_core.safe_http.addresses import AddressPolicy, Resolver, is_public
from promus_core.safe_http.client import SafeHttp, parse_url
from promus_core.safe_http.response import HttpError, RefusedAddressError, Response

__all__ = [
    "AddressPolicy",
    "HttpError",
    "RefusedAddressError",
    "Resolver",
    "Response",
    "SafeHttp",
    "is_public",
    "parse_url",
]
