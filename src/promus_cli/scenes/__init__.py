"""The scenes of `promus demo`, in the order that they play."""

from promus_cli.scenes import survival
from promus_cli.scenes.stage import Stage

SCENES = [survival.play]

__all__ = ["SCENES", "Stage"]
