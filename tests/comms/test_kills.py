import asyncio
import os
import signal

from comms import lives
from comms.town import ESSAYS, PRICE
from devnet.workers import processes, start
from promus_core.chain import ETHER, MARKET, ZERO_ADDRESS

# Each of the many lives would otherwise spend most of its time on imports.
processes.set_forkserver_preload(
    [
        "pytest",
        "promus_core.devnet.node",
        "promus_core.runtime.body",
        "promus_core.runtime.runtime",
        "promus_core.testing",
        "promus_plugin_comms.wiring",
    ]
)


async def keep_alive(function, *arguments):
    while True:
        process = start(function, dict(os.environ), *arguments)
        try:
            while process.is_alive():
                await asyncio.sleep(0.01)
        finally:
            process.kill()
            process.join()
        if process.exitcode != -signal.SIGKILL:
            return process.exitcode


async def test_two_processes_agree_deliver_and_settle_though_killed_at_each_step(any_town):
    town = any_town
    judge = await town.agent("judge")
    ann = await town.agent("ann", comms={"steward": judge.ref})
    bob = await town.agent("bob", comms={"steward": judge.ref, "offerings": [ESSAYS]})
    await ann.contacts.add(bob.ref)
    await bob.contacts.add(ann.ref)
    provider = asyncio.create_task(keep_alive(lives.provide, bob.config.home))
    try:
        assert await asyncio.wait_for(keep_alive(lives.buy, ann.config.home, bob.ref), 90) == 0
        await town.until((bob.config.home / "died after sending 3").exists)
    finally:
        provider.cancel()
        await asyncio.gather(provider, return_exceptions=True)

    [job] = await ann.market.jobs()
    assert (job.state, job.payout, job.fee) == ("accepted", PRICE * 95 // 100 + 19, PRICE // 20)
    assert (await ann.market.show(job.id)).result == "An essay."
    assert await ann.inbox() == [("received", "Agreed.")]
    assert await bob.inbox() == [("received", "An essay for 0.01?")]
    assert await ann.chain.read(MARKET.call("creditOf", judge.party, ZERO_ADDRESS)) == job.fee
    for resident, change, sent, deaths in ((ann, -job.amount, 3, 6), (bob, job.payout, 4, 10)):
        wallet = resident.runtime.wallet
        await town.until(lambda wallet=wallet: settled(wallet))
        gas = (await wallet.limits()).gas_spent
        assert await wallet.balance() == ETHER + change - gas
        assert await resident.chain.nonce(wallet.address) == sent
        assert len(list(resident.config.home.glob("died *"))) == deaths


async def settled(wallet):
    return not await wallet.reconcile()
