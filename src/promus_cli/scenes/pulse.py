"""An agent commits to an action, keeps its word, and later proves why it acted."""

import importlib.util
import pkgutil
from typing import TYPE_CHECKING

from promus_cli.scenes.stage import Stage
from promus_core import Devnet, PromusError, create_agent
from promus_core.home import devnet_folder

if TYPE_CHECKING:
    from promus_plugin_onchain.pulse import Pulse

_ACTION = "Vote no on proposal 12"
_REASON = "It would let one key move the whole treasury."


async def play(stage: Stage) -> None:
    if importlib.util.find_spec("promus_plugin_onchain") is None:
        return
    service: type[Pulse] = pkgutil.resolve_name("promus_plugin_onchain.pulse:Pulse")
    verify = pkgutil.resolve_name("promus_plugin_onchain.pulse.commitments:verify_disclosure")

    stage.step("A delegate commits to its vote, with its reasoning encrypted")
    private = {"imports": {"claude_code": False}}
    config = await create_agent(home=stage.host("delegate"), plugins=["onchain"], settings=private)
    async with stage.open(config) as agent:
        commitments = agent.require(service).commitments
        made = await commitments.commit(_ACTION.encode(), _REASON)
        stage.show(f"commitment {made.id} ({made.attestation}): 0x{made.intent_hash.hex()}")

        stage.step("It cannot reveal at once. When the window opens, it does")
        try:
            await commitments.reveal(made.id)
        except PromusError as refusal:
            stage.show(f"refused: {refusal}")
        async with Devnet(devnet_folder(config.home)) as devnet:
            await devnet.advance(commitments.settings.delay_seconds)
        kept = await commitments.reveal(made.id)
        tally = (await commitments.score()).tally
        stage.show(f"{kept.state}: {_ACTION}\n{tally}")

        stage.step("Its operator discloses that one reasoning, and it checks out against the chain")
        disclosure = await commitments.disclose(made.id)
    await verify(config, disclosure)
    stage.show(disclosure.reasoning)
    stage.facts["pulse"] = {"id": kept.id, "state": kept.state, "score": tally.score}
