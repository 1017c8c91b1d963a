"""Writes a new plugin's package from the files in `template/`."""

import re
from pathlib import Path
from string import Template

from promus_core import ConfigError, __version__

_TEMPLATE = Path(__file__).with_name("template")
_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_RESERVED = ("core", "cli", "app", "agent", "system", "onchain", "comms", "telegram")


def write_plugin(name: str, parent: Path) -> Path:
    if not _NAME.fullmatch(name) or len(name) > 40 or name in _RESERVED:
        raise ConfigError(
            f"{name!r} cannot name a plugin. Use up to 40 lower-case letters, digits and '-', "
            "and no name of Promus's own."
        )
    name = name.replace("-", "_")
    major, minor = __version__.split(".")[:2]
    values = {
        "name": name,
        "module": f"promus_{name}",
        "distribution": f"promus-{name.replace('_', '-')}",
        "core_versions": f">={major}.{minor},<{major}.{int(minor) + 1}",
    }
    folder = parent / values["distribution"]
    if folder.exists():
        raise ConfigError(f"{folder} already exists. Choose another name, or remove it.")
    for source in _TEMPLATE.rglob("*.in"):
        relative = str(source.relative_to(_TEMPLATE).with_suffix(""))
        target = folder / relative.replace("MODULE", values["module"])
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(Template(source.read_text("utf-8")).substitute(values), "utf-8")
    return folder
