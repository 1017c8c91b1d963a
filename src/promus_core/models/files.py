"""GGUF files on this machine."""

import re
from pathlib import Path

from promus_core.errors import ConfigError

PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)

_MAGIC = b"GGUF"


def models_folder(home: Path) -> Path:
    return home / "models"


def is_projector(file: Path) -> bool:
    return "mmproj" in file.name.lower()


def is_model_file(file: Path) -> bool:
    """A large model comes in parts, and goes by the first."""
    part = PART.search(file.name)
    return not is_projector(file) and (part is None or int(part[1]) == 1)


def checked_gguf(path: str | Path) -> Path:
    file = Path(path).expanduser().absolute()
    try:
        with file.open("rb") as stream:
            magic = stream.read(len(_MAGIC))
    except OSError as error:
        raise ConfigError(
            f"Cannot read {file}: {error.strerror}. Choose a model with `promus models use`."
        ) from error
    if magic != _MAGIC:
        raise ConfigError(f"{file} is not a GGUF file. Choose a model in that format.")
    return file
