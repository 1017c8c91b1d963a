"""Adds Uniswap v4 to a local chain, from npm's build: its licence keeps it out of Promus."""

import math
from pathlib import Path
from typing import Any

import attrs
import msgspec

from promus_core import Chain, ConfigError
from promus_core.chain import ETHER, ZERO_ADDRESS, Artifact, Contract, Reverted, from_hex
from promus_core.wallet import OperatorWallet, deploy
from promus_plugin_onchain.pulse.hook import bundled, hook_of
from promus_plugin_onchain.pulse.swaps.intent import SwapIntent

_PACKAGE = "@uniswap/v4-core"
_INSTALL = f"Run `npm install {_PACKAGE}@1.0.2`, and name its node_modules folder."
_BUILD = "out/PoolManager.sol/PoolManager.json"
_PRICE, _DEPTH = 2000, 50 * ETHER


class _Span(msgspec.Struct):
    start: int
    length: int


class _Code(msgspec.Struct, rename="camel"):
    object: str
    immutable_references: dict[str, list[_Span]] = {}


class _Build(msgspec.Struct, rename="camel"):
    abi: list[dict[str, Any]]
    bytecode: _Code
    deployed_bytecode: _Code


@attrs.frozen
class PlayPool:
    """A gated pool of ETH and a token that anyone can mint, which starts at 2,000 for one ETH."""

    manager: Contract
    hook: Contract
    token: Contract


async def add_uniswap(chain: Chain, operator: OperatorWallet, folder: Path) -> PlayPool:
    """Deploy the PoolManager, the hook and a pool to play in. It is safe to repeat."""
    if not chain.network.local:
        raise ConfigError(
            f"{chain.network.name} is no local chain. Set its pool_manager to Uniswap's own."
        )
    manager, router = _pool_manager(chain, folder), chain.contracts.router
    pool = PlayPool(manager, hook_of(router.address), bundled("PlayToken", "pUSD"))
    helper = bundled("LiquidityHelper", manager.address)
    await deploy(chain, operator)
    await deploy(chain, operator, [manager, pool.hook, pool.token, helper])
    trial = SwapIntent(
        sell=ZERO_ADDRESS,
        buy=pool.token.address,
        amount=ETHER // 1000,
        min_out=0,
        trader=operator.address,
        fee=3000,
        tick_spacing=60,
        hook=pool.hook.address,
    )
    try:
        if (await chain.read(router.call("quote", trial.pool, trial.params)))["amountOut"]:
            return pool
    except Reverted as error:
        if error.name != "PoolNotInitialized":
            raise
        await operator.send(manager.call("initialize", trial.pool, math.isqrt(_PRICE << 192)))
    await operator.send(pool.token.call("mint", operator.address, _DEPTH * _PRICE))
    await operator.send(pool.token.call("approve", helper.address, _DEPTH * _PRICE))
    liquidity = math.isqrt(_DEPTH * _DEPTH * _PRICE)
    await operator.send(helper.call("modify", trial.pool, liquidity, value=_DEPTH))
    return pool


def _pool_manager(chain: Chain, folder: Path) -> Contract:
    """`folder` is the package, its node_modules, or the project above that."""
    places = (folder / part / _BUILD for part in ("", _PACKAGE, f"node_modules/{_PACKAGE}"))
    if (file := next(filter(Path.is_file, places), None)) is None:
        raise ConfigError(f"{folder} does not hold {_PACKAGE}. {_INSTALL}")
    other = ConfigError(f"{file} is not the PoolManager that Promus knows. {_INSTALL}")
    try:
        build = msgspec.json.decode(file.read_bytes(), type=_Build)
        spans = build.deployed_bytecode.immutable_references.values()
        artifact = Artifact(
            creation_code=from_hex(build.bytecode.object) + bytes(32),  # it has no owner
            code=from_hex(build.deployed_bytecode.object),
            immutables=[(span.start, span.length) for each in spans for span in each],
            salt=bytes(32),
        )
    except ValueError as error:
        raise other from error
    if artifact.address != chain.contracts.pool_manager:  # which is a hash of the code
        raise other
    return Contract("PoolManager", artifact.address, build.abi, artifact)
