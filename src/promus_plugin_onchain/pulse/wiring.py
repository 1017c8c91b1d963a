"""Puts Pulse's parts together. Importing this loads web3."""

from promus_core import PluginContext
from promus_plugin_onchain.pulse.commitments import Commitments, Sweeper
from promus_plugin_onchain.pulse.keeper import Keeper
from promus_plugin_onchain.pulse.swaps import Trading


class Parts:
    def __init__(self, ctx: PluginContext) -> None:
        self.commitments = Commitments(ctx)
        self.sweeper = Sweeper(ctx, self.commitments.records)
        self.trading = Trading(ctx, self.commitments)
        self.keeper = Keeper(self.commitments, self.trading, self.sweeper)
