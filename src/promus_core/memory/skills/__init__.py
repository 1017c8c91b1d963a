"""Agent Skills: folders of instructions that the model loads when it needs them."""

from promus_core.memory.skills.library import Skills
from promus_core.memory.skills.skill import Skill

__all__ = ["Skill", "Skills"]
