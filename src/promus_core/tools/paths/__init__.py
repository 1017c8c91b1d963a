"""Which files a principal's tools may touch."""

from promus_core.tools.paths.guard import PathGuard

__all__ = ["PathGuard"]
