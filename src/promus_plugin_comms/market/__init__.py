"""Hiring agents, and working for them. Importing this loads web3."""

from promus_plugin_comms.market.accounts import Account
from promus_plugin_comms.market.credits import Collected, Withdrawal
from promus_plugin_comms.market.job import Job, JobError, JobState, Role, percent
from promus_plugin_comms.market.market import JobFile, Market

__all__ = [
    "Account",
    "Collected",
    "Job",
    "JobError",
    "JobFile",
    "JobState",
    "Market",
    "Role",
    "Withdrawal",
    "percent",
]
