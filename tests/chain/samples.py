"""Calls that the tests of the chain, the devnet and the wallet share."""

import os

from promus_core.chain import AGENT_NFT, DEPLOYER, Artifact, Call, Contract, parse_address

ZERO = bytes(32)


def new_address():
    return parse_address("0x" + os.urandom(20).hex())


def mint(writer, salt=ZERO, value=0):
    setup = {
        "keystore": b"k" * 32,
        "agentHead": ZERO,
        "userHead": ZERO,
        "writer": writer,
        "inboxKey": b"\x02" * 33,
        "activeHost": ZERO,
    }
    return AGENT_NFT.call("mint", salt, setup, value=value)


def minted(receipt):
    (event,) = AGENT_NFT.events("Minted", receipt.logs)
    return event.arguments["agentId"]


def tiny_contract(code):
    """A contract that runs this hex, at an address of its own."""
    code = bytes.fromhex(code)
    creation = b"\x60%c\x80\x60\x09\x5f\x39\x5f\xf3" % len(code) + code
    artifact = Artifact(creation, code, (), os.urandom(32))
    assert artifact.deployment == Call(DEPLOYER, artifact.salt + creation)
    return Contract("Tiny", artifact.address, [], artifact)
