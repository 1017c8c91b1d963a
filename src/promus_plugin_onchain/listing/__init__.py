"""The agent's own ERC-8004 listing and Agent Card, and its feedback on others' work."""

from promus_plugin_onchain.listing.drafting import Draft
from promus_plugin_onchain.listing.feedback import JOB_TAG, Rating, is_ratable, rate_job
from promus_plugin_onchain.listing.listing import Listing, Published, Review
from promus_plugin_onchain.listing.standing import Entry, Host, Standing, read_entry, read_standing

__all__ = [
    "JOB_TAG",
    "Draft",
    "Entry",
    "Host",
    "Listing",
    "Published",
    "Rating",
    "Review",
    "Standing",
    "is_ratable",
    "rate_job",
    "read_entry",
    "read_standing",
]
