"""Which addresses may be contacted."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import TypeAlias

from promus_core.errors import ConfigError

Resolver: TypeAlias = Callable[[str], Awaitable[Sequence[str]]]
"""Gives a host name's IP addresses, or raises `OSError`."""

# Listed here because `is_global` differs between patch releases of Python.
_RESERVED = [
    ip_network(block)
    for block in (
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "168.63.129.16/32",  # looks public, but is each Azure machine's own host
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
        "2001::/23",  # includes Teredo
        "2001:db8::/32",
        "2002::/16",  # 6to4
        "3fff::/20",
    )
]
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_ISATAP_MARKS = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")


def is_public(address: str) -> bool:
    """Whether an IP address, in its usual spelling, is on the public internet."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        if parsed in _NAT64:  # how an IPv6-only network reaches IPv4 hosts, the private ones too
            parsed = IPv4Address(parsed.packed[-4:])
        elif parsed not in _GLOBAL_UNICAST or parsed.packed[8:12] in _ISATAP_MARKS:
            return False
    return not any(parsed in block for block in _RESERVED)


class AddressPolicy:
    """Public addresses, and those allowed: `10.0.0.5`, `10.0.0.0/24`, `127.0.0.1:8080`, `[::1]:80`.

    On loopback, give the port: without one, every local service is opened.
    """

    def __init__(self, allow: Iterable[str] = ()) -> None:
        self._allowed = [_parse_allowance(entry) for entry in allow]

    def permits(self, address: str, port: int) -> bool:
        return is_public(address) or any(
            ip_address(address) in network and allowed_port in (None, port)
            for network, allowed_port in self._allowed
        )


async def resolve_by_system(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


def _parse_allowance(entry: str) -> tuple[IPv4Network | IPv6Network, int | None]:
    try:
        if entry.count(":") == 1 or "]:" in entry:
            address, _, port = entry.rpartition(":")
            return ip_network(address.strip("[]")), int(port)
        return ip_network(entry), None
    except ValueError as error:
        raise ConfigError(
            f"{entry!r} is no address. Write it like 10.0.0.5, 10.0.0.0/24 or 127.0.0.1:8080."
        ) from error
