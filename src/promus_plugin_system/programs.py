"""Finds the programs that Promus itself runs, outside any sandbox."""

import os
import shutil
from pathlib import Path

from promus_core.tools import PathGuard


def find_program(name: str, guard: PathGuard) -> str | None:
    """The first on PATH that the model could not have planted, as in the project's `.venv/bin`."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        if (found := shutil.which(name, path=folder)) and not _could_be_planted(Path(found), guard):
            return found
    return None


def _could_be_planted(program: Path, guard: PathGuard) -> bool:
    real = Path(os.path.realpath(program))
    if not any(guard.is_inside(Path(os.path.realpath(step))) for step in (real, *program.parents)):
        return False
    # Promus's own environment may lie in the workspace, but nothing can be written there.
    return real != program or not guard.places.read_only.covers(real)
