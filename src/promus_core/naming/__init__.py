"""Turns what people call an agent, such as a listing's id or an ENS name, into its token."""

from promus_core.naming.listings import (
    NAME_KEY,
    Custody,
    ListingId,
    chain_for,
    listing_of,
    token_of,
)
from promus_core.naming.names import TOKEN_RECORD, Ens, ens_url, is_name, normal_name, open_ens
from promus_core.naming.resolver import is_alias, resolve_payee, resolve_ref

__all__ = [
    "NAME_KEY",
    "TOKEN_RECORD",
    "Custody",
    "Ens",
    "ListingId",
    "chain_for",
    "ens_url",
    "is_alias",
    "is_name",
    "listing_of",
    "normal_name",
    "open_ens",
    "resolve_payee",
    "resolve_ref",
    "token_of",
]
