"""Checks an agent's set-up, and says how to fix each fault."""

from promus_core.doctor.rounds import diagnose

__all__ = ["diagnose"]
