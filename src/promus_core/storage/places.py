"""What a server's URL says about where it is."""

import ipaddress
from urllib.parse import urlsplit


def is_on_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def place_of(url: str) -> str:
    """The same for the usual spellings of one server's URL."""
    return url.rstrip("/").removesuffix("/api/v0").replace("//localhost", "//127.0.0.1")
