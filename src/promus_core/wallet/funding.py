"""The operator gives the agent money for gas."""

from decimal import Decimal

import attrs

from promus_core.chain import ETH, Call, Chain, Receipt
from promus_core.config import Config
from promus_core.errors import ConfigError, WalletError
from promus_core.wallet.actions import find_payee
from promus_core.wallet.deployment import send_repeatably
from promus_core.wallet.operator import OperatorWallet


@attrs.frozen
class TopUpPlan:
    """In wei."""

    to: str
    amount: int
    likely_fee: int


async def plan_top_up(
    config: Config, chain: Chain, operator: OperatorWallet, amount: str | Decimal | None = None
) -> TopUpPlan:
    """What `top_up` would send: `amount` ETH, or what a new agent gets. Signs nothing."""
    if config.identity is None:
        raise ConfigError(f"The agent {config.name!r} has no wallet. Make one with `promus init`.")
    wei = chain.network.gas_money if amount is None else ETH.parse(amount)
    if not wei:
        raise WalletError("The amount is not above zero, so there is nothing to send.")
    ref, to = config.identity.ref, config.identity.agent
    if (await find_payee(chain, config, ref)).address != to:
        raise WalletError(
            f"{to} is no longer the wallet of {ref}, so nothing was sent. "
            f"If the agent is still yours, run `promus restore {ref}`."
        )
    await chain.top_up(operator.address)
    return TopUpPlan(to, wei, (await operator.quote(Call(to, value=wei))).likely)


async def top_up(
    config: Config, chain: Chain, operator: OperatorWallet, amount: str | Decimal | None = None
) -> Receipt:
    plan = await plan_top_up(config, chain, operator, amount)
    call = Call(plan.to, value=plan.amount)
    return await send_repeatably(chain, operator, call, f"topup:{plan.to}:{plan.amount}")
