"""The `promus` command."""

from promus_cli.app import main

__all__ = ["main"]
