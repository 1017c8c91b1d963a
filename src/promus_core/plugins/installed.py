"""The plugins that are installed, read from package metadata without importing any."""

from importlib import metadata

import attrs
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from promus_core.errors import PluginError
from promus_core.hookspecs import PROJECT
from promus_core.version import __version__

_BUNDLED = {f"promus-plugin-{name}" for name in ("system", "onchain", "comms", "telegram")}


@attrs.frozen
class InstalledPlugin:
    name: str
    distribution: str
    version: str
    summary: str
    _entry_point: metadata.EntryPoint = attrs.field(repr=False)

    @property
    def bundled(self) -> bool:
        return self.distribution in _BUNDLED

    def incompatibility(self) -> str | None:
        """Why it cannot run on this core, judged by its declared dependency."""
        assert self._entry_point.dist is not None
        for needed in map(Requirement, self._entry_point.dist.requires or ()):
            about_core = canonicalize_name(needed.name) == "promus-core"
            applies = needed.marker is None or needed.marker.evaluate({"extra": ""})
            if about_core and applies and not needed.specifier.contains(__version__, True):
                return (
                    f"{self.distribution} {self.version} needs promus-core{needed.specifier}, "
                    f"and this is {__version__}. Upgrade the one that is behind."
                )
        return None

    def load(self) -> object:
        if reason := self.incompatibility():
            raise PluginError(reason)
        return self._entry_point.load()


def installed_plugins() -> list[InstalledPlugin]:
    found = []
    for entry_point in metadata.entry_points(group=PROJECT):
        assert entry_point.dist is not None
        about = entry_point.dist.metadata
        distribution, summary = canonicalize_name(about["Name"]), about.json.get("summary", "")
        found.append(
            InstalledPlugin(
                entry_point.name, distribution, about["Version"], str(summary), entry_point
            )
        )
    return sorted(found, key=lambda plugin: plugin.name)
