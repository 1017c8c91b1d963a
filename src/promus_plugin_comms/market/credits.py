"""What ended jobs owe this agent. Strangers can add junk assets, so only known ones are pulled."""

from collections.abc import Iterable

import attrs

from promus_core import Chain, ConfigError, PluginContext, Wallet
from promus_core.chain import ETH, MARKET, ZERO_ADDRESS, Asset, Reverted
from promus_plugin_comms.directory import Directory
from promus_plugin_comms.market.contract import Contract

_PREFIX = "asset:"
_GAS_TO_WITHDRAW = 60_000


@attrs.frozen
class Withdrawal:
    asset: Asset
    amount: int
    to: str
    tx: str


@attrs.frozen
class Collected:
    """`problems` says why each credit that stays could not be paid."""

    withdrawals: list[Withdrawal]
    problems: list[str]


@attrs.frozen
class Credits:
    _ctx: PluginContext
    _directory: Directory
    _contract: Contract

    def remember(self, asset: Asset) -> None:
        """The agent has chosen a job in this asset."""
        if asset.address:
            self._ctx.portable_state.set(_PREFIX + asset.address, True)

    async def balance(self, asset: Asset) -> int:
        me = await self._directory.me()
        return int(await self._contract.view("creditOf", me, asset.address or ZERO_ADDRESS))

    async def withdraw(
        self, asset: Asset, job_id: int | None = None, *, dust: bool = True
    ) -> Withdrawal | None:
        """Without `dust`, ETH stays until it is worth the fee for fetching it."""
        least = 0
        if asset == ETH and not dust:
            least = _GAS_TO_WITHDRAW * (await self._ctx.require(Chain).fees()).price
        if await self.balance(asset) <= least:
            return None
        call = MARKET.call("withdraw", await self._directory.me(), asset.address or ZERO_ADDRESS)
        try:
            receipt = await self._contract.send(job_id, f"withdraw {asset.key}", call)
        except Reverted as error:
            if error.name == "InsufficientCredit":  # another task or process has just fetched it
                return None
            raise
        paid = MARKET.events("Withdrawn", receipt.logs)[-1].arguments
        return Withdrawal(asset, paid["amount"], paid["to"], receipt.hash)

    async def collect(self, tokens: Iterable[str] = (), *, dust: bool = True) -> Collected:
        """Withdraw ETH, these tokens, and those that the agent has dealt in or has a price in."""
        ctx, collected = self._ctx, Collected([], [])
        remembered = (key for key in ctx.portable_state.items() if key.startswith(_PREFIX))
        known = (
            ETH.key,
            *tokens,
            *(key.removeprefix(_PREFIX) for key in remembered),
            *(offering.asset for offering in ctx.settings.offerings),
            *ctx.require(Wallet).known_tokens(),
        )
        for token in {token.lower(): token for token in known}.values():
            try:
                if withdrawal := await self.withdraw(await self._contract.asset(token), dust=dust):
                    collected.withdrawals.append(withdrawal)
            except (ConfigError, Reverted) as error:
                collected.problems.append(f"The credit in {token:.42} stays. {error}")
        return collected
