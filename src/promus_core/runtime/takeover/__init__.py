"""Brings a checkpoint into force on this host, and makes it the active one. This loads web3."""

from promus_core.runtime.takeover.review import Consent, Decide, Review, Stored, decide
from promus_core.runtime.takeover.settings import (
    Setting,
    compare_settings,
    nest_settings,
    split_settings,
    with_settings,
)
from promus_core.runtime.takeover.taking import (
    HostStatus,
    TakeoverResult,
    host_status,
    remember_adopted,
    take_over,
    take_over_if_possible,
)

__all__ = [
    "Consent",
    "Decide",
    "HostStatus",
    "Review",
    "Setting",
    "Stored",
    "TakeoverResult",
    "compare_settings",
    "decide",
    "host_status",
    "nest_settings",
    "remember_adopted",
    "split_settings",
    "take_over",
    "take_over_if_possible",
    "with_settings",
]
