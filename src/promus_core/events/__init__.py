"""Listeners, and the durable queue that they feed."""

from promus_core.events.context import ListenerContext
from promus_core.events.health import Health, ListenerHealth
from promus_core.events.listeners import (
    Alerting,
    Approving,
    Failing,
    Listener,
    Replying,
    Undeliverable,
    Watching,
    next_pause,
    quiet_seconds,
    supervise,
)
from promus_core.events.queue import START_OVER, EventQueue, Incoming, Lane, Terms

__all__ = [
    "START_OVER",
    "Alerting",
    "Approving",
    "EventQueue",
    "Failing",
    "Health",
    "Incoming",
    "Lane",
    "Listener",
    "ListenerContext",
    "ListenerHealth",
    "Replying",
    "Terms",
    "Undeliverable",
    "Watching",
    "next_pause",
    "quiet_seconds",
    "supervise",
]
