"""A kept swap, a drifted one, an expiry, and a loan that is allowed and then refused.

    npm install @uniswap/v4-core@1.0.2
    python examples/commit_and_swap.py node_modules

It runs in a temporary folder, on a devnet of its own, and needs no model.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import attrs

from promus_core import Config, Devnet, Runtime, WalletError, create_agent
from promus_core.chain import ETHER, Contract, Reverted
from promus_core.devnet import open_chain
from promus_core.wallet import deploy, open_operator
from promus_plugin_onchain.pulse import Pulse
from promus_plugin_onchain.pulse.deployment import gate_of
from promus_plugin_onchain.pulse.swaps import add_uniswap

ARTIFACTS = Path(__file__).with_name("artifacts")
PLAY_TOKEN_SALT = b"collateral".ljust(32, b"\0")


async def open_lending_pool(chain, operator, cash):
    """It lends `cash` to agents with a score of 100 or more. The operator pledges and lends."""
    gate = gate_of(chain, operator.address)
    pledge = attrs.evolve(cash.artifact, salt=PLAY_TOKEN_SALT)
    pledge = Contract("Collateral", pledge.address, cash.abi, pledge)
    oracle = Contract.from_artifact(ARTIFACTS / "ExampleOracle.json", operator.address, ETHER)
    parts = (cash.address, pledge.address, oracle.address, gate.address)
    pool = Contract.from_artifact(ARTIFACTS / "ExampleLendingPool.json", *parts)
    await deploy(chain, operator, [gate, pledge, oracle, pool])
    for token in (cash, pledge):
        await operator.send(token.call("mint", operator.address, 1000 * ETHER))
        await operator.send(token.call("approve", pool.address, 1000 * ETHER))
    await operator.send(pool.call("deposit", 1000 * ETHER, operator.address))
    await operator.send(pool.call("addCollateral", 1000 * ETHER))
    return pool


async def main(home: Path, node_modules: Path) -> None:
    async with (
        Devnet(home / "devnet") as devnet,
        open_chain(Config(home=home)) as chain,
        open_operator(Config(home=home), chain) as owner,
    ):
        token, router = (
            (await add_uniswap(chain, owner, node_modules)).token,
            chain.contracts.router,
        )
        lending = await open_lending_pool(chain, owner, token)
        pair = {"sell": "ETH", "buy": token.address, "min_price": "1900"}
        settings = {
            "plugin": {"onchain": {"pulse": {"pairs": [pair]}}},
            "allowances": [{"to": router.address, "per_day": "0.5"}],
        }
        config = await create_agent("trader", home=home, plugins=["onchain"], settings=settings)

        async with Runtime(config, auto_sync=False) as agent:
            pulse = agent.require(Pulse)
            commitments = pulse.commitments

            async def borrow() -> None:
                try:
                    await owner.send(lending.call("borrow", commitments.ref.token, 100 * ETHER))
                    verdict = "allowed"
                except Reverted as refusal:
                    verdict = f"refused ({refusal.name})"
                print(f"Borrow {verdict}, at a score of {(await commitments.score()).tally.score}.")

            async def holdings() -> list[int]:
                owners = (agent.wallet.address, owner.address, chain.contracts.pool_manager)
                tokens = [await chain.read(token.call("balanceOf", each)) for each in owners]
                return [*tokens, await chain.balance(chain.contracts.pool_manager)]

            # 1. Kept. `trade` waits for the window, so move the devnet's clock while it does.
            trading = asyncio.create_task(
                pulse.trading.trade("ETH", token.address, "0.1", "Rent is due in pUSD.")
            )
            while not (trading.done() or await commitments.count_pending()):
                await asyncio.sleep(0.05)
            await devnet.advance(30)
            trade = await trading
            print(f"Kept: 0.1 ETH bought {trade.amount_out / ETHER:.2f} pUSD.")
            await borrow()

            # 2. Drifted: it commits to selling 0.1 ETH, and then tries 0.4 at any price.
            intent = (await pulse.trading.plan("ETH", token.address, "0.1")).intent
            made = await commitments.commit(intent.action, "More rent.", venue=intent.hook)
            nonce = (await commitments.promise_of(made)).nonce
            drift = attrs.evolve(intent, amount=4 * intent.amount, min_out=0)
            await devnet.advance(30)

            async def committed() -> tuple[int, bytes, str]:
                return made.id, nonce, "the drift"

            try:
                await agent.wallet.swap(drift.terms, committed)
            except WalletError:
                print("The agent's wallet will not sign a drift, so its owner's key sends it.")
            before = await holdings()
            await owner.send(router.call("swap", made.id, nonce, drift.terms, value=drift.amount))
            moved = "no funds" if await holdings() == before else "funds"
            print(f"Drifted: {(await commitments.get(made.id)).state}, and {moved} moved.")

            # 3. Never revealed. Anyone may sweep it.
            made = await commitments.commit(b"sell the rest", "Later, perhaps.")
            await devnet.advance(2 * 3600)
            await pulse.sweeper.sweep()
            print(f"Forgotten: {(await commitments.get(made.id)).state}.")
            await borrow()


if len(sys.argv) != 2:
    sys.exit(__doc__)
with tempfile.TemporaryDirectory() as temporary:
    for name in [name for name in os.environ if name.startswith("PROMUS_")]:
        del os.environ[name]  # so that no real network, store or key takes part
    asyncio.run(main(Path(temporary), Path(sys.argv[1])))
