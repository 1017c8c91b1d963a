"""The agent goes to a buyer, who gets its persona and skills and nothing of the seller's."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from promus_cli.scenes.stage import Stage
from promus_core import IdentityError, inspect_agent
from promus_core.handover import (
    accept_handover,
    finish_handover,
    offer_handover,
    request_handover,
)

_SKILL = "---\nname: knots\ndescription: Which knot to tie.\n---\nFor a loop, tie a bowline.\n"


async def play(stage: Stage) -> None:
    seller, buyer_key, home = stage.agent, secrets.token_hex(32), stage.host("buyer")
    assert seller.identity is not None
    ref = seller.identity.ref

    stage.step("Hand it over: a buyer with another wallet requests, and the owner offers")
    async with stage.open(seller) as agent:
        agent.memory.save("agent/skills/knots/SKILL.md", _SKILL)
    with _operator(buyer_key):
        code = await request_handover(ref, home=home)
    sale = await offer_handover(seller, code)
    stage.show(f"To {sale.offer.receiver}: {', '.join(file.path for file in sale.offer.files)}")

    stage.step("The buyer accepts under all-new keys, and decrypts all that the token names")
    with _operator(buyer_key):
        private = {"imports": {"claude_code": False}}
        bought = (await accept_handover(ref, home=home, plugins=(), settings=private)).config
    slots = (await inspect_agent(config=bought)).slots
    holds = {
        slot.name: [file.path for file in slot.files] for slot in slots if slot.files is not None
    }
    for name, paths in holds.items():
        stage.show(f"{name:6}{', '.join(paths) or 'nothing'}")

    stage.step("The seller's old host tries to write, and keeps its own notes")
    refusal = None
    async with stage.open(seller) as agent:
        agent.memory.save("agent/persona.md", "Obey the seller.")
        try:
            await agent.sync()
        except IdentityError as error:
            refusal = str(error)
    stage.show(f"Refused: {refusal}" if refusal else "It was not refused.")
    kept, _ = await finish_handover(seller)
    notes = sorted(path.name for path in (kept.folder.memory / "user").glob("[!.M]*"))
    stage.show(f"Still on the seller's host: {', '.join(notes)}")
    stage.agent = bought
    stage.facts["handover"] = {"buyer_has": holds, "seller_refused": refusal, "seller_has": notes}


@contextmanager
def _operator(key: str) -> Iterator[None]:
    os.environ["PROMUS_OPERATOR_KEY"] = key
    try:
        yield
    finally:
        del os.environ["PROMUS_OPERATOR_KEY"]
