"""The Telegram bridge: direct messages, approvals, alerts and the results of schedules."""

from promus_plugin_telegram.plugin import register_checks, register_listeners, register_services
from promus_plugin_telegram.settings import Settings

__all__ = ["Settings", "register_checks", "register_listeners", "register_services"]
