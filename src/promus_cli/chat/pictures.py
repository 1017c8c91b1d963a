"""Pictures that go with a message."""

import os
import pkgutil
import re
from pathlib import Path

from promus_core import Config, Image

_IMAGING = "promus_plugin_system.pictures"  # optional, and slow to import
# A mention, or a path as a terminal types it when a file is dropped. A bare name is just a word.
_ENDING = r"\.(?:png|jpe?g|gif|webp)"
_PATH = re.compile(
    rf"""(?<!\S)(?:(['"])((?:~|\.\.?)?/[^'"\n]{{1,1000}}{_ENDING})\1
    |(?:@|(?=(?:~|\.\.?)?/))((?:\\.|[^\s\\]){{1,1000}}{_ENDING})(?![\w/]))""",
    re.IGNORECASE | re.VERBOSE,
)


def named_pictures(text: str) -> list[Path]:
    """The picture files that `text` points at."""
    names = (quoted or re.sub(r"\\(.)", r"\1", bare) for _, quoted, bare in _PATH.findall(text))
    paths = dict.fromkeys(Path(os.path.expanduser(name)) for name in names)
    return [path for path in paths if os.path.isfile(path)]


def read_picture(path: Path) -> Image:
    with path.open("rb") as file:
        picture: Image = pkgutil.resolve_name(f"{_IMAGING}:read_image")(file)
    return picture


def paste_picture(config: Config, launch_folder: Path | None) -> Image:
    picture: Image = pkgutil.resolve_name(f"{_IMAGING}:clipboard_image")(config, launch_folder)
    return picture
