"""Passes an agent to a new owner: their request, the owner's offer, and their acceptance."""

from promus_core.identity.handover.accepting import Arrival, Received, accept, request
from promus_core.identity.handover.bundle import TravellingFile
from promus_core.identity.handover.code import HandoverCode
from promus_core.identity.handover.offering import Offer, cancel, offer, own_keys, require_sold

__all__ = [
    "Arrival",
    "HandoverCode",
    "Offer",
    "Received",
    "TravellingFile",
    "accept",
    "cancel",
    "offer",
    "own_keys",
    "request",
    "require_sold",
]
