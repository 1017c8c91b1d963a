"""One agent hires another, which does the job and is paid with nobody watching."""

import asyncio
import importlib.util
import pkgutil
from typing import TYPE_CHECKING

from promus_cli.scenes.stage import Stage
from promus_core import PromusError, create_agent
from promus_core.chain import format_ether

if TYPE_CHECKING:
    from promus_plugin_comms import Comms

_JOB = "Translate into French: The ferry leaves at dawn."
_OFFERING = {"name": "translation", "price": "0.01", "instructions": "Give the translation alone."}
_PATIENCE_SECONDS = 120


async def play(stage: Stage) -> None:
    if importlib.util.find_spec("promus_plugin_comms") is None:
        return
    service: type[Comms] = pkgutil.resolve_name("promus_plugin_comms:Comms")

    stage.step("Mint a translator that sells its work, and a buyer that may spend 0.05 ETH a day")
    private = {"imports": {"claude_code": False}}
    selling = {**private, "plugin": {"comms": {"offerings": [_OFFERING]}}}
    seller = await create_agent(home=stage.host("translator"), plugins=["comms"], settings=selling)
    assert seller.identity is not None
    buying = {**private, "allowances": [{"to": seller.identity.ref, "per_day": "0.05"}]}
    buyer = await create_agent(home=stage.host("client"), plugins=["comms"], settings=buying)
    stage.show(seller.identity.ref)

    async with (
        stage.open(seller, "Le ferry part à l'aube.") as translator,
        stage.open(buyer) as boss,
    ):
        market, earnings = boss.require(service).market, translator.require(service).market
        stage.step("The buyer puts 0.01 ETH in escrow, with the job sealed to the translator")
        job = await market.create(seller.identity.ref, _JOB, "0.01")
        stage.show(f"job {job.id}: {_JOB}")

        stage.step("The translator takes it, works and delivers, unattended")
        serving = asyncio.create_task(translator.serve())
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while (await market.job(job.id)).state in ("funded", "taken"):
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise PromusError("The model did not do the job in time. Try --scripted.") from None
        finally:
            serving.cancel()
        result = (await market.show(job.id)).result
        stage.show(f"result: {result}")

        stage.step("The buyer accepts, and the translator collects")
        job = await market.accept(job.id)
        await earnings.collect()
        [account] = await earnings.accounts()
    stage.show(
        f"{format_ether(job.payout)} to the translator, {format_ether(job.fee)} to the steward"
    )
    stage.show(
        f"It cost {format_ether(account.gas_wei)} in gas and ${account.model_usd:.4f} of model."
    )
    stage.facts["job"] = {"result": result, "payout_wei": job.payout, "fee_wei": job.fee}
