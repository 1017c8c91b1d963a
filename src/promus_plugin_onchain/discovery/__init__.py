"""Finds other agents in the ERC-8004 registry, and says how far to believe them."""

from promus_plugin_onchain.discovery.directory import (
    Directory,
    Found,
    Hit,
    Results,
    is_reference,
    open_directory,
)
from promus_plugin_onchain.discovery.reputation import Reputation, Score

__all__ = [
    "Directory",
    "Found",
    "Hit",
    "Reputation",
    "Results",
    "Score",
    "is_reference",
    "open_directory",
]
