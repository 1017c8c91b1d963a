"""The keys of `[plugin.onchain.listing]`: the agent's public profile."""

import attrs


@attrs.frozen(kw_only=True)
class ListingSettings:
    name: str | None = None
    """Defaults to the agent's name on this host."""
    description: str = ""
    icon: str | None = None
