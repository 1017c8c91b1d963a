"""Promise 6: an agent's whole life needs no daemon, port or key."""

import socket

from promus_core import Runtime, create_agent, restore_agent
from promus_core.chain import AGENT_NFT
from promus_core.devnet import open_chain
from support.chains import rpc


async def test_mint_sync_and_restore_touch_no_socket(home, tmp_path, monkeypatch):
    def refuse(*_arguments):
        raise AssertionError("the devnet used the network")

    for method in ("connect", "connect_ex", "bind"):
        monkeypatch.setattr(socket.socket, method, refuse)
    monkeypatch.setenv("PROMUS_DEVNET", str(tmp_path / "devnet"))

    config = await create_agent()
    async with Runtime(config) as agent:
        agent.memory.save("user/tea.md", "Prefers oolong.")
    restored = await restore_agent(config.identity.ref, home=tmp_path / "second")

    assert (restored.folder.memory / "user/tea.md").read_text().strip() == "Prefers oolong."


async def test_the_devnet_has_the_same_code_at_the_same_address_as_another_chain(anvil, devnet):
    async with open_chain(await create_agent()) as chain:
        code = await chain.code(AGENT_NFT.address)
    assert len(code) > 10_000
    assert f"0x{code.hex()}" == rpc(anvil, "eth_getCode", AGENT_NFT.address, "latest")
