"""Imports a module of this package only when it is wanted."""

import gc
import importlib
from types import ModuleType


def load(module: str) -> ModuleType:
    """Import with the collector paused: it would scan the libraries' objects again and again."""
    gc.disable()
    try:
        return importlib.import_module(f"promus_cli.{module}")
    finally:
        gc.freeze()
        gc.enable()
