"""An agent loses its host and comes back on another."""

import secrets
import shutil

from promus_cli.scenes.stage import Stage
from promus_core import create_agent, inspect_agent, restore_agent
from promus_core.testing import SeenRequest, call

_PRIVATE = {"imports": {"claude_code": False}}


async def play(stage: Stage) -> None:
    boat = f"Halcyon-{secrets.randbelow(9000) + 1000}"

    stage.step("Mint an agent on the embedded devnet")
    config = await create_agent(home=stage.host("laptop"), plugins=(), settings=_PRIVATE)
    assert config.identity is not None
    ref = config.identity.ref
    stage.show(ref)

    stage.step("Tell it something")
    note = call("memory.save", path="user/boat.md", content=f"The boat is called {boat}.")
    async with stage.open(config, note, "Noted.") as agent:
        await stage.converse(agent, f"Save a note: my boat is called {boat}.")
        stage.step("Sync")
        synced = await agent.sync()
    stage.show(f"{synced.bytes_uploaded:,} encrypted bytes, anchored by {synced.tx}")

    stage.step("Lose the host")
    shutil.rmtree(config.home)
    stage.show("Its keys, notes and sessions are deleted.")

    stage.step("Restore on another host, with the reference and the operator's wallet")
    config = await restore_agent(ref, home=stage.host("server"), plugins=(), settings=_PRIVATE)
    async with stage.open(config, call("memory.search", query="boat"), _from_notes) as agent:
        answer = await stage.converse(agent, "What is my boat called?")

    stage.step("What anyone else can see: three digests on the chain, and ciphertext")
    public = await inspect_agent(config=config, raw=True)
    for slot in public.slots:
        stage.show(
            f"{slot.name:9}{slot.digest}\n{'':9}{slot.size} bytes: ...{(slot.sample or '')[:48]}"
        )
    stage.agent = config
    stage.facts |= {"ref": ref, "told": boat, "answer": answer, "slots": public.slots}


def _from_notes(request: SeenRequest) -> str:
    return f"From my notes: {request.results[0].partition(': ')[2]}"
