"""Listeners, and the durable queue that they feed."""

from promus_core.events.listeners import (
    Alerting,
    Listener,
    ListenerContext,
    Replying,
    next_pause,
    supervise,
)
from promus_core.events.queue import EventQueue, Incoming, Lane

__all__ = [
    "Alerting",
    "EventQueue",
    "Incoming",
    "Lane",
    "Listener",
    "ListenerContext",
    "Replying",
    "next_pause",
    "supervise",
]
