"""The scenes of `promus demo`, in the order that they play."""

from promus_cli.scenes import handover, market, pulse, survival
from promus_cli.scenes.stage import Stage

SCENES = [survival.play, handover.play, market.play, pulse.play]

__all__ = ["SCENES", "Stage"]
