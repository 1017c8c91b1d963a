"""The skills that teach another runtime to use `promus pulse`."""

import shutil
from pathlib import Path

from promus_plugin_onchain.pulse.errors import PulseError

_SKILLS = Path(__file__).with_name("skills")


def install_skills(folder: Path, *, replace: bool = False) -> list[Path]:
    """Copy each skill into a subfolder of `folder`. One that was changed there needs `replace`."""
    copies = {
        source: folder / source.relative_to(_SKILLS)
        for source in sorted(_SKILLS.glob("*/SKILL.md"))
    }
    for source, copy in copies.items():
        if not replace and copy.exists() and copy.read_bytes() != source.read_bytes():
            raise PulseError(f"{copy} differs from the bundled skill. Move it, or pass --replace.")
    for source, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    return list(copies.values())
