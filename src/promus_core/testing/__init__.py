"""For testing agents and plugins offline. The pytest fixtures are in `testing.fixtures`."""

from promus_core.testing.brain import Call, ScriptedBrain, SeenRequest, Step, call
from promus_core.testing.clock import ManualClock

__all__ = ["Call", "ManualClock", "ScriptedBrain", "SeenRequest", "Step", "call"]
