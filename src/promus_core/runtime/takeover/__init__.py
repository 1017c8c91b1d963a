"""Brings a checkpoint into force on this host, and makes it the active one. This loads web3."""

from promus_core.runtime.takeover.review import Consent, Decide, Review, Stored, decide
from promus_core.runtime.takeover.settings import (
    Setting,
    apply_settings,
    compare_settings,
    nest_settings,
    split_settings,
)
from promus_core.runtime.takeover.taking import ADOPTED, TakeoverResult, settle_in, take_over

__all__ = [
    "ADOPTED",
    "Consent",
    "Decide",
    "Review",
    "Setting",
    "Stored",
    "TakeoverResult",
    "apply_settings",
    "compare_settings",
    "decide",
    "nest_settings",
    "settle_in",
    "split_settings",
    "take_over",
]
