"""Copying a skill into the agent partition, whole or not at all."""

import os
import shutil
from pathlib import Path

from promus_core.errors import LimitError, NoteError, StorageError
from promus_core.files import TEMPORARY_PREFIX, write_atomically
from promus_core.memory import disk
from promus_core.memory.paths import SKILLS, split_path

MAX_FILES = 1000
MAX_BYTES = 32 * 1024 * 1024


def copy_skill(files: dict[str, str], target: Path) -> None:
    """Copy `files`, given by their name in the skill. Scripts stay executable."""
    if len(files) > MAX_FILES:
        raise LimitError(f"A skill has at most {MAX_FILES} files. Remove what it does not need.")
    staging = target.with_name(f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}")
    room = MAX_BYTES
    try:
        for name, file in files.items():
            split_path(f"{SKILLS}/{target.name}/{name}")
            found = disk.read_bytes(file, file)
            if found is None:
                raise NoteError(f"{file} went away while it was being copied. Try again.")
            data, status = found
            if (room := room - len(data)) < 0:
                raise LimitError(f"A skill takes at most {MAX_BYTES >> 20} MiB. Make it smaller.")
            write_atomically(staging / name, data, mode=0o600 | status.st_mode & 0o100)
        staging.rename(target)
    except OSError as error:
        raise StorageError(
            f"Cannot write {target}: {error.strerror}. Check the disk and the permissions."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
