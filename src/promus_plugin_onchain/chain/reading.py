"""Answers about the chain, cut down to what a model needs."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from promus_core import Operator, ToolContext, ToolError
from promus_core.chain import Chain, as_json, build_call, format_ether, read_asset, to_hex
from promus_core.wallet import Wallet, find_payee

_HASH = re.compile(r"0x[0-9a-fA-F]{64}")
_BLOCK = re.compile(r"[0-9]{1,18}|latest|safe|finalized")
_MOST_LISTED = 20
_LONGEST_DATA = 1026

Facts = dict[str, Any]


async def read(ctx: ToolContext, of: str, token: str, function: str, args: Sequence[Any]) -> object:
    chain, of = ctx.require(Chain), of.strip()
    own = ctx.config.identity.agent if ctx.config.identity else None
    if function:
        return await _view(chain, of or token, function, args, own)
    if _HASH.fullmatch(of):
        return await _transaction(chain, of)
    if _BLOCK.fullmatch(of):
        return await _block(chain, int(of) if of.isdecimal() else of)
    if not (of := of or own or ""):
        raise ToolError("This agent has no wallet. Say what to read in `of`.")
    address = (await find_payee(chain, ctx.config, of)).address
    assert address
    facts = await _account(chain, address, token)
    if address == own and isinstance(ctx.principal, Operator):
        limits = await ctx.require(Wallet).limits()
        facts["allowances"] = [f"{each.allowance.to}: {each}" for each in limits.allowances]
    return facts


async def _view(
    chain: Chain, address: str, function: str, args: Sequence[Any], sender: str | None
) -> object:
    call = build_call(address, function, args)
    if not await chain.code(call.to):
        raise ToolError(f"There is no contract at {call.to} on {chain.network.name}.")
    if call.function and not call.function.outputs.types:  # with no types given, show the bytes
        call = build_call(address, to_hex(call.data))
    return {"result": as_json(await chain.read(call, sender=sender))}


async def _account(chain: Chain, address: str, token: str) -> Facts:
    asset = await read_asset(chain, token)
    facts: Facts = {
        "address": address,
        "network": chain.network.name,
        "balance": asset.format(await asset.balance(chain, address)),
    }
    if asset.address:
        return facts | {"decimals": asset.decimals}
    return facts | {"is_contract": bool(await chain.code(address))}


async def _transaction(chain: Chain, key: str) -> Facts:
    sent = await chain.request("eth_getTransactionByHash", key)
    if sent is None:
        raise ToolError(f"This node of {chain.network.name} knows no transaction {key}.")
    facts: Facts = {
        "status": "pending",
        "from": sent["from"],
        "to": sent.get("to"),
        "value": format_ether(int(sent["value"], 16)),
        "data": _shortened(sent["input"]),
    }
    if receipt := await chain.receipt(key):
        facts |= {
            "status": "confirmed" if receipt.succeeded else "reverted",
            "block": receipt.block,
            "fee": format_ether(receipt.fee),
            "log_count": len(receipt.logs),
            "logs": [
                [log.address, *map(to_hex, log.topics), _shortened(to_hex(log.data))]
                for log in receipt.logs[:_MOST_LISTED]
            ],
        }
    if url := chain.network.transaction_url(key):
        facts["url"] = url
    return facts


async def _block(chain: Chain, which: int | str) -> Facts:
    if (block := await chain.block(which)) is None:
        raise ToolError(f"{chain.network.name} has no block {which} yet.")
    return {
        "number": block.number,
        "hash": block.hash,
        "time": datetime.fromtimestamp(block.timestamp, UTC).isoformat(),
        "transaction_count": len(block.transactions),
        "transactions": block.transactions[:_MOST_LISTED],
    }


def _shortened(data: str) -> str:
    if len(data) <= _LONGEST_DATA:
        return data
    return f"{data[:_LONGEST_DATA]}... ({len(data) // 2 - 1:,} bytes)"
