"""The hook that belongs to a router, at the address that Uniswap v4 demands of it."""

import itertools
from functools import cache
from pathlib import Path
from typing import Any

from eth_hash.auto import keccak

from promus_core.chain import DEPLOYER, Contract, from_hex

_ARTIFACTS = Path(__file__).parents[1] / "artifacts"
_CALLBACK_BITS, _BEFORE_SWAP = 0x3FFF, 0x0080


def bundled(name: str, *arguments: Any, salt: bytes = bytes(32)) -> Contract:
    return Contract.from_artifact(_ARTIFACTS / f"{name}.json", *arguments, salt=salt)


@cache
def hook_of(router: str) -> Contract:
    """With the first salt that marks `beforeSwap` as its only callback: 16,384 tries on average."""
    artifact = bundled("PulseHook", router).artifact
    assert artifact
    prefix, code = b"\xff" + from_hex(DEPLOYER), keccak(artifact.creation_code)
    salt = next(
        salt
        for salt in (number.to_bytes(32) for number in itertools.count())
        if int.from_bytes(keccak(prefix + salt + code)[-2:]) & _CALLBACK_BITS == _BEFORE_SWAP
    )
    return bundled("PulseHook", router, salt=salt)
