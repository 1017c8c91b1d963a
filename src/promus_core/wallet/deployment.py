"""Puts contracts at their CREATE2 addresses. Anyone may, once for each chain."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import attrs
import msgspec

from promus_core.chain import DEPLOYER, Artifact, Call, Chain, Contract, Receipt, RpcError, to_hex
from promus_core.errors import ChainError, ConfigError
from promus_core.files import make_private_folder, write_atomically
from promus_core.wallet.operator import OperatorWallet


@attrs.frozen
class DeployPlan:
    missing: tuple[Contract, ...]
    likely_cost: int
    highest_cost: int


async def plan_deploy(
    chain: Chain, operator: OperatorWallet, contracts: Sequence[Contract] | None = None
) -> DeployPlan:
    """What `deploy` would do, and its cost in wei. Signs nothing."""
    missing = await _missing(chain, contracts)
    quotes = [await operator.quote(_artifact(contract).deployment) for contract in missing]
    return DeployPlan(
        missing, sum(quote.likely for quote in quotes), sum(quote.most for quote in quotes)
    )


async def deploy(
    chain: Chain, operator: OperatorWallet, contracts: Sequence[Contract] | None = None
) -> dict[str, Receipt]:
    """Deploy those that are missing, in order, and return their receipts by name.

    By default that is all of the network's, and on an anvil the registries that they depend on.
    """
    if contracts is None:
        await _place_stand_ins(chain)
    receipts = {}
    for contract in await _missing(chain, contracts):
        await chain.top_up(operator.address)
        try:
            call, name = _artifact(contract).deployment, f"deploy:{contract.address}"
            receipts[contract.name] = await send_repeatably(chain, operator, call, name)
        except ChainError:
            if not await _is_deployed(chain, contract):  # or else somebody got there first
                raise
        else:
            if not await _is_deployed(chain, contract):
                raise ChainError(
                    f"{contract.name} was deployed in {receipts[contract.name].hash}, but the node "
                    f"shows no code at {contract.address} yet. Run `promus deploy` again to check."
                )
    return receipts


def record_deployment(
    home: Path, chain: Chain, contracts: Sequence[Contract], receipts: Mapping[str, Receipt]
) -> Path:
    """Add them to the network's record in `home`. Nothing depends on it: addresses are derived."""
    file = home / "deployments" / f"{quote(chain.network.name, safe='')}.json"
    record: dict[str, dict[str, str | None]] = {}
    with suppress(FileNotFoundError, msgspec.DecodeError):
        record = msgspec.json.decode(file.read_bytes(), type=dict[str, dict[str, str | None]])
    for contract in contracts:
        entry = record.setdefault(contract.address, {"name": contract.name, "tx": None})
        if receipt := receipts.get(contract.name):
            entry["tx"] = receipt.hash
    make_private_folder(file.parent)
    write_atomically(file, msgspec.json.format(msgspec.json.encode(record)) + b"\n")
    return file


async def send_repeatably(chain: Chain, operator: OperatorWallet, call: Call, name: str) -> Receipt:
    """The nonce in its intent makes a repeat find one that is pending, and pass one that ended."""
    nonce = await chain.nonce(operator.address)
    genesis = await chain.block(0)  # a local chain that restarts keeps its id, but not this
    return await operator.send(call, f"{name}:{nonce}:{genesis and genesis.hash}")


async def _place_stand_ins(chain: Chain) -> None:
    for address, code in chain.contracts.stand_ins.items():
        if not await chain.code(address):
            with suppress(RpcError):  # on another kind of node, all but listings still works
                await chain.request("anvil_setCode", address, to_hex(code))


async def _missing(chain: Chain, contracts: Sequence[Contract] | None) -> tuple[Contract, ...]:
    wanted = chain.contracts.own if contracts is None else contracts
    missing = tuple([each for each in wanted if not await _is_deployed(chain, each)])
    if missing and not await chain.code(DEPLOYER):
        raise ChainError(
            f"{chain.network.name} lacks the CREATE2 deployer at {DEPLOYER}. Install it first, "
            "as github.com/Arachnid/deterministic-deployment-proxy describes."
        )
    return missing


async def _is_deployed(chain: Chain, contract: Contract) -> bool:
    code = await chain.code(contract.address)
    if code and not _artifact(contract).matches(code):
        raise ChainError(
            f"The code at {contract.address} on {chain.network.name} is not {contract.name}'s. "
            "Do not use this endpoint: set PROMUS_RPC_URL to another."
        )
    return bool(code)


def _artifact(contract: Contract) -> Artifact:
    if contract.artifact is None:
        raise ConfigError(f"{contract.name} has no code to deploy. Use `Contract.from_artifact`.")
    return contract.artifact
