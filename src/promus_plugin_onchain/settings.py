"""The keys of `[plugin.onchain]`. Each part of the plugin has a section of its own."""

import attrs

from promus_plugin_onchain.listing.settings import ListingSettings


@attrs.frozen(kw_only=True)
class Settings:
    listing: ListingSettings = attrs.field(factory=ListingSettings)
