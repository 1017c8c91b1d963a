"""Pulse: the agent commits before it acts. Importing this loads no chain library."""

from promus_plugin_onchain.pulse.attestation import AttestationRequest, Attester
from promus_plugin_onchain.pulse.bundle import install_skills
from promus_plugin_onchain.pulse.errors import PulseError, SwapFailed
from promus_plugin_onchain.pulse.service import (
    KeeperListener,
    Pulse,
    add_services,
    open_commitments,
)
from promus_plugin_onchain.pulse.settings import Pair, PulseSettings
from promus_plugin_onchain.pulse.tools import add_tools

__all__ = [
    "AttestationRequest",
    "Attester",
    "KeeperListener",
    "Pair",
    "Pulse",
    "PulseError",
    "PulseSettings",
    "SwapFailed",
    "add_services",
    "add_tools",
    "install_skills",
    "open_commitments",
]
