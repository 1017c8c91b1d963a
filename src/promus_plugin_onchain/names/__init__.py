"""The agent's ENS name. Only the operator signs for it."""

from promus_plugin_onchain.names.linking import (
    NamePlan,
    NameReport,
    link_name,
    own_name,
    show_name,
    stale_records,
    unlink_name,
)
from promus_plugin_onchain.names.records import content_hash, interoperable, registration_key

__all__ = [
    "NamePlan",
    "NameReport",
    "content_hash",
    "interoperable",
    "link_name",
    "own_name",
    "registration_key",
    "show_name",
    "stale_records",
    "unlink_name",
]
