"""Amounts as people write them, and as a chain counts them. Never floats, and never rounded."""

import re
from decimal import Decimal

from promus_core.errors import ConfigError

ETHER_DECIMALS = 18

_AMOUNT = re.compile(r"(?=\.?[0-9])[0-9]{0,60}(?:\.[0-9]{0,100})?")
_LONGEST_EXPONENT = 100


def read_amount(amount: str | Decimal) -> Decimal:
    """Whole units, written as plain digits with at most one point."""
    if not isinstance(amount, str | Decimal):
        # An int could mean either unit, and a float is already inexact.
        raise ConfigError('Give the amount in whole units, as a Decimal or a string such as "0.5".')
    is_modest = isinstance(amount, Decimal) and abs(amount.adjusted()) < _LONGEST_EXPONENT
    text = f"{amount:f}" if is_modest else str(amount).strip()
    if not _AMOUNT.fullmatch(text):
        shown = repr(text) if len(text) < 40 else "That"  # it may be a pasted key
        raise ConfigError(f"{shown} is not an amount. Write digits and at most one point, as 0.5.")
    return Decimal(text)


def parse_amount(amount: str | Decimal, decimals: int = ETHER_DECIMALS) -> int:
    """The base units in an amount of whole units: "1.5" with six decimals is 1,500,000."""
    whole = read_amount(amount)
    numerator, denominator = whole.as_integer_ratio()
    units, rest = divmod(numerator * int(10**decimals), denominator)
    if rest:
        raise ConfigError(f"{whole:f} has more decimals than this asset's {decimals}. Shorten it.")
    if units >= 2**256:
        raise ConfigError(f"{whole:f} is more than any account can hold. Check the amount.")
    return units


def format_amount(units: int, decimals: int = ETHER_DECIMALS) -> str:
    """The inverse of `parse_amount`."""
    whole, fraction = divmod(abs(units), 10**decimals)
    digits = f"{whole}.{fraction:0{decimals}}".rstrip("0").rstrip(".")
    return f"-{digits}" if units < 0 else digits
