"""Prompts that run by themselves, once or again and again."""

from promus_core.schedule.book import Schedules, ScheduleStatus, runs_schedules
from promus_core.schedule.channels import Channel, Channels
from promus_core.schedule.runner import Scheduler
from promus_core.schedule.tools import register_schedule_tools
from promus_core.schedule.values import DEFAULT_MAX_USD, Run, Schedule

__all__ = [
    "DEFAULT_MAX_USD",
    "Channel",
    "Channels",
    "Run",
    "Schedule",
    "ScheduleStatus",
    "Scheduler",
    "Schedules",
    "register_schedule_tools",
    "runs_schedules",
]
