"""One agent sells translations, and another hires it. Run it with ANTHROPIC_API_KEY set.

Both live in a temporary folder, on a devnet of their own. In earnest each is a process on its
own host, and `promus gateway start` does what `serve` does here.
"""

import asyncio
import os
import tempfile

from promus_core import Runtime, create_agent
from promus_plugin_comms import Comms
from promus_plugin_comms.market import JobState

TRANSLATION = {
    "name": "translation",
    "price": "0.01",
    "instructions": "Translate as asked, and give the translation alone.",
    "max_usd": "0.10",
}


async def main(folder: str) -> None:
    selling = {"plugin": {"comms": {"offerings": [TRANSLATION]}}}
    seller = await create_agent("translator", home=folder, plugins=["comms"], settings=selling)
    ref = seller.identity.ref
    # Without an allowance, funding a job would need the operator's approval.
    buying = {"allowances": [{"to": ref, "per_day": "0.05"}]}
    buyer = await create_agent("buyer", home=folder, plugins=["comms"], settings=buying)

    async with Runtime(seller) as translator, Runtime(buyer) as hirer:
        serving = asyncio.create_task(translator.serve())
        market = hirer.require(Comms).market
        job = await market.create(ref, "Into French: The ferry leaves at dawn.", "0.01")
        async with asyncio.timeout(120):
            while job.state in (JobState.FUNDED, JobState.TAKEN):
                await asyncio.sleep(0.1)
                job = await market.job(job.id)
        if job.state is JobState.DONE:
            print((await market.show(job.id)).result)
            job = await market.accept(job.id)  # or market.dispute(job.id, "why")
        print(
            f"Job {job.id} was {job.state}: the translator earned {job.asset.format(job.payout)}."
        )
        serving.cancel()


with tempfile.TemporaryDirectory() as temporary:
    for name in [name for name in os.environ if name.startswith("PROMUS_")]:
        del os.environ[name]  # so that no real network, store or key takes part
    asyncio.run(main(temporary))
