"""The keys of `[plugin.onchain]`. Each part of the plugin has a section of its own."""

import re
from typing import Any, Literal

import attrs

from promus_core import Config, ConfigError
from promus_core.config import structure
from promus_plugin_onchain.pulse import PulseSettings

LONGEST_NAME = 100
LONGEST_DESCRIPTION = 1024
LONGEST_URL = 512

_ICON = re.compile(r"(?:https://[^\s/@]+(?:/\S*)?|ipfs://\S+)?")
_GATEWAY = re.compile(r"https?://[^\s/@?#]+(?:/[^\s?#]*)?")


@attrs.frozen
class _AtMost:
    characters: int

    def __call__(self, _owner: object, field: "attrs.Attribute[Any]", text: str | None) -> None:
        if text is not None and len(text) > self.characters:
            raise ConfigError(f"The {field.name} is over {self.characters} characters. Shorten it.")


def _one_line(text: str | None) -> str | None:
    return text and " ".join(text.split())


@attrs.frozen(kw_only=True)
class Profile:
    """What anyone can read about the agent. A key that is not set stays as it is published."""

    name: str | None = attrs.field(
        default=None, converter=_one_line, validator=_AtMost(LONGEST_NAME)
    )
    description: str | None = attrs.field(
        default=None, converter=_one_line, validator=_AtMost(LONGEST_DESCRIPTION)
    )
    icon: str | None = attrs.field(
        default=None, converter=_one_line, validator=_AtMost(LONGEST_URL)
    )
    store: Literal["chain", "ipfs"] | None = None
    """Where the registration file is: in the listing itself, or in the agent's block store."""

    def __attrs_post_init__(self) -> None:
        if self.name == "":
            raise ConfigError("The listing's name is empty. Give it one.")
        if not _ICON.fullmatch(self.icon or ""):
            raise ConfigError(
                "The icon is not an https:// or ipfs:// URL. Give one, with no login."
            )

    def over(self, other: "Profile") -> "Profile":
        return attrs.evolve(other, **self.given)

    @property
    def given(self) -> dict[str, Any]:
        return attrs.asdict(self, filter=lambda _field, value: value is not None)


@attrs.frozen(kw_only=True)
class DiscoverySettings:
    start_block: int = 0
    """Where the index of listings starts. It saves time on an endpoint that caps log ranges."""
    ipfs_gateway: str | None = None
    """For others' `ipfs:` files. Defaults to ipfs.io, and to none on a local chain."""

    def __attrs_post_init__(self) -> None:
        if self.start_block < 0:
            raise ConfigError(f"start_block must be zero or more, not {self.start_block}.")
        if self.ipfs_gateway and not _GATEWAY.fullmatch(self.ipfs_gateway):
            raise ConfigError("ipfs_gateway must be an http(s) URL with no login or query.")


@attrs.frozen(kw_only=True)
class Settings:
    listing: Profile = attrs.field(factory=Profile)
    discovery: DiscoverySettings = attrs.field(factory=DiscoverySettings)
    pulse: PulseSettings = attrs.field(factory=PulseSettings)

    @classmethod
    def without_trust(cls, theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
        """From a checkpoint comes only the guard on payments: no attester, price or endpoint."""
        if theirs.get("pulse", {}).get("commit_payments"):
            return ours | {"pulse": ours.get("pulse", {}) | {"commit_payments": True}}
        return ours


def settings_of(config: Config) -> Settings:
    """For callers outside a running agent, which have no `ctx.settings`."""
    where = "Config" if config.embedded else config.folder.config_file
    return structure(config.plugin.get("onchain", {}), Settings, where, "plugin.onchain.")
