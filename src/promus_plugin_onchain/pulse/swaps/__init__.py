"""Swaps that the agent commits to first. Importing this loads web3."""

from promus_plugin_onchain.pulse.swaps.intent import SwapIntent
from promus_plugin_onchain.pulse.swaps.local import PlayPool, add_uniswap
from promus_plugin_onchain.pulse.swaps.planning import Plan
from promus_plugin_onchain.pulse.swaps.trading import Trade, Trading

__all__ = ["Plan", "PlayPool", "SwapIntent", "Trade", "Trading", "add_uniswap"]
