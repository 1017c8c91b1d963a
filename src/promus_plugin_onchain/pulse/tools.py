"""The tools as the model sees them. Every word of their docstrings is paid for in each request.

None sets a price floor, a window, an attester or a recipient, and none discloses reasoning.
"""

from promus_core import Config, Effect, ToolContext, ToolRegistry
from promus_plugin_onchain.pulse.service import Pulse
from promus_plugin_onchain.pulse.settings import PulseSettings


async def commit(ctx: ToolContext, action: str, reason: str) -> str:
    """Commit on chain to an action before doing it."""
    made = await (await Pulse.load(ctx)).commitments.commit_to_text(action, reason)
    return (
        f"Commitment {made.id} ({made.attestation}). Call pulse.keep between {made.opens} "
        f"and {made.closes}, or it costs reputation."
    )


async def keep(ctx: ToolContext, id: int) -> str:
    """Reveal a commitment, or retry its swap."""
    pulse = await Pulse.load(ctx)
    if (await pulse.commitments.get(id)).is_swap:
        return str(await pulse.trading.retry(id))
    kept = await pulse.commitments.reveal(id, wait=ctx.settings.pulse.delay_seconds)
    return f"Commitment {id} is {kept.state} ({kept.attestation})."


async def score(ctx: ToolContext, of: str = "") -> str:
    """An agent's record of commitments."""
    return str(await (await Pulse.load(ctx)).commitments.score(of or None))


async def trade(ctx: ToolContext, sell: str, buy: str, amount: str, reason: str) -> str:
    """Commit, then sell whole units. Assets: ETH or an address."""
    return str(await (await Pulse.load(ctx)).trading.trade(sell, buy, amount, reason))


def add_tools(tools: ToolRegistry, config: Config, settings: PulseSettings) -> None:
    # A trade sends up to four transactions, and the wallet must get to say "pending" of each.
    longest = 8 * config.wallet.receipt_timeout_seconds + 120 + settings.delay_seconds
    tools.add(score, name="pulse.score", effect=Effect.READ)
    tools.add(commit, name="pulse.commit", effect=Effect.SPEND, timeout=longest)
    tools.add(keep, name="pulse.keep", effect=Effect.SPEND, timeout=longest)
    if settings.pairs:
        tools.add(trade, name="pulse.trade", effect=Effect.SPEND, timeout=longest)
