"""Starts programs where they cannot reach keys, other processes or the network."""

from promus_plugin_system.sandbox.process import Child, Launch, spawn
from promus_plugin_system.sandbox.sandbox import Sandbox

__all__ = ["Child", "Launch", "Sandbox", "spawn"]
