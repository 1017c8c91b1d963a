"""Passing an agent to a new owner, as docs/keys.md describes it. Importing this loads web3."""

from promus_core.identity.handover import Arrival, HandoverCode, Offer, TravellingFile
from promus_core.runtime.handover import (
    Accepted,
    Sale,
    accept_handover,
    cancel_handover,
    finish_handover,
    offer_handover,
    request_handover,
)

__all__ = [
    "Accepted",
    "Arrival",
    "HandoverCode",
    "Offer",
    "Sale",
    "TravellingFile",
    "accept_handover",
    "cancel_handover",
    "finish_handover",
    "offer_handover",
    "request_handover",
]
