"""Addresses, amounts and bytes as people and nodes write them."""

import re
from functools import lru_cache

from eth_utils.address import to_checksum_address

from promus_core.amounts import format_amount
from promus_core.errors import ConfigError

GWEI = 10**9
ETHER = 10**18
ZERO_ADDRESS = "0x" + "00" * 20

_ADDRESS = re.compile(r"0[xX]([0-9a-fA-F]{40})")
_HEX = re.compile(r"0x[0-9a-fA-F]*")
_LONGEST_QUOTE = 300


@lru_cache(maxsize=1024)
def checksummed(address: str | bytes) -> str:
    return to_checksum_address(address)


def parse_address(text: str) -> str:
    """The checksummed form. Mixed case is a checksum, and must be the right one."""
    if not (match := _ADDRESS.fullmatch(text.strip())):
        # Not echoed: what is pasted in an address's place may be a key.
        raise ConfigError("That is not an address. Write 0x and 40 hex digits.")
    digits = match[1]
    address = checksummed("0x" + digits)
    if digits not in (digits.lower(), digits.upper(), address[2:]):
        raise ConfigError(f"0x{digits} fails its checksum, so it may hold a typo. Copy it again.")
    return address


def format_ether(wei: int) -> str:
    """The exact amount, such as "0.005 ETH"."""
    return f"{format_amount(wei)} ETH"


def to_hex(data: bytes) -> str:
    return "0x" + data.hex()


def from_hex(text: str) -> bytes:
    return bytes.fromhex(text.removeprefix("0x"))


def parse_hex(text: str) -> bytes:
    """`from_hex` for what a person or a model wrote."""
    if not _HEX.fullmatch(text := text.strip()) or len(text) % 2:
        raise ConfigError("That is not hex. Write 0x and then two hex digits for each byte.")
    return from_hex(text)


def one_line(text: str) -> str:
    """A node's or a contract's words, made fit for an error message."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_QUOTE])
    return " ".join(shown.split()).rstrip(".")
