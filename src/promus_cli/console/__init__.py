"""The operator's console: pages that this machine serves to its own browser."""

from promus_cli.console.server import open_console

__all__ = ["open_console"]
