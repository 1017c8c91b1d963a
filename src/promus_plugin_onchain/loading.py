"""Reaches the plugin's chain code from the modules that every turn imports."""

import asyncio
import importlib
from types import ModuleType


async def load(module: str) -> ModuleType:
    """The work imports web3, which takes long enough to stall other turns."""
    return await asyncio.to_thread(importlib.import_module, f"{__package__}.{module}")
