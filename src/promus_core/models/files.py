"""GGUF files on this machine."""

import re
from pathlib import Path

from promus_core.errors import ConfigError

PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)

_QUANTIZATION = re.compile(r"[-._](ud-)?(i?q\d|b?f16|f32).*", re.IGNORECASE)
_CONTEXT_LENGTH = re.compile(rb"\.context_length\x04\0\0\0(.{4})", re.DOTALL)
_HEAD_BYTES = 1 << 20
_MAGIC = b"GGUF"


def models_folder(home: Path) -> Path:
    return home / "models"


def is_projector(file: Path) -> bool:
    return "mmproj" in file.name.lower()


def is_model_file(file: Path) -> bool:
    """A large model comes in parts, and goes by the first."""
    part = PART.search(file.name)
    return not is_projector(file) and (part is None or int(part[1]) == 1)


def projector_beside(model: Path) -> Path | None:
    """A projector fits one model only, so it counts if the folder holds no other model's files."""
    files = list(model.parent.glob("*.gguf"))
    families = {_QUANTIZATION.sub("", file.name) for file in files if is_model_file(file)}
    projectors = list(filter(is_projector, files))
    return projectors[0] if len(projectors) == len(families) == 1 else None


def trained_window(model: Path) -> int | None:
    """The longest context that the model knows, from the 32-bit field near the head of its file."""
    with model.open("rb") as stream:
        field = _CONTEXT_LENGTH.search(stream.read(_HEAD_BYTES))
    return int.from_bytes(field[1], "little") if field else None


def checked_gguf(path: str | Path, *, shown_as: str | None = None) -> Path:
    file = Path(path).expanduser().absolute()
    try:
        with file.open("rb") as stream:
            magic = stream.read(len(_MAGIC))
    except OSError as error:
        raise ConfigError(
            f"Cannot read {file}: {error.strerror}. Choose a model with `promus models use`."
        ) from error
    if magic != _MAGIC:
        raise ConfigError(f"{shown_as or file} is not a GGUF file. Choose a model in that format.")
    return file
