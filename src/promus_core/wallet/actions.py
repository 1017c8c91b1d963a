"""What a call would do, read from its bytes and never from what its sender says of it."""

import json
from typing import Any

import attrs
from eth_abi.exceptions import DecodingError, EncodingError

from promus_core.chain import (
    ERC20,
    ETH,
    ZERO_ADDRESS,
    Asset,
    Call,
    Chain,
    Member,
    Ref,
    Reverted,
    as_json,
    format_ether,
    parse_function,
    read_asset,
    to_hex,
)
from promus_core.config import Config
from promus_core.errors import ConfigError, WalletError
from promus_core.ledger import Kind
from promus_core.naming import resolve_payee

LARGEST_CALL = 90_000  # Arbitrum's sequencer takes transactions of up to 95,000 bytes

_TOKEN_CALLS = {"transfer": Kind.PAYMENT, "approve": Kind.TOKEN_APPROVAL}
# Anyone can find a harmless name with the same selector, so these are shown under their own.
_GIVING_AWAY = [
    Member(parse_function(signature))
    for signature in (
        "transfer(address,uint256)",
        "approve(address,uint256)",
        "increaseAllowance(address,uint256)",
        "transferFrom(address,address,uint256)",
        "safeTransferFrom(address,address,uint256)",
        "safeTransferFrom(address,address,uint256,bytes)",
        "safeTransferFrom(address,address,uint256,uint256,bytes)",
        "setApprovalForAll(address,bool)",
    )
]


@attrs.frozen
class Payee:
    """An address; or an agent under one owner, with its wallet if the money goes there."""

    address: str | None
    ref: Ref | None = None
    tenure: int | None = None

    @property
    def key(self) -> str:
        return str(self.ref or self.address)

    def __str__(self) -> str:
        if self.ref and self.address:
            return f"the agent {self.ref} at {self.address}"
        return self.address or f"the agent {self.ref}"


@attrs.frozen
class Action:
    """`amount` is in the asset's base units. `details` are for the operator's eyes alone."""

    kind: Kind
    call: Call
    summary: str
    payee: Payee | None = None
    asset: Asset = ETH
    amount: int = 0
    details: tuple[str, ...] = ()
    danger: str | None = None


async def find_payee(chain: Chain, config: Config, text: str) -> Payee:
    """An address, or the present wallet of the agent that a reference, listing or name gives."""
    if isinstance(ref := await resolve_payee(text, config, chain), str):
        return Payee(ref)
    if ref.chain_id != chain.network.chain_id:
        raise ConfigError(f"{ref} is not on {chain.network.name}. Name an agent that is.")
    try:
        record = await chain.read(ref.nft.call("agentOf", ref.token))
    except Reverted as error:
        raise ConfigError(f"There is no agent {ref}. Check the reference.") from error
    if record["writer"] == ZERO_ADDRESS:
        raise WalletError(f"{ref} is changing hands and has no wallet. Wait for its new owner.")
    return Payee(record["writer"], ref, record["tenure"])


class Reader:
    def __init__(self, chain: Chain, config: Config, own_address: str, ref: Ref | None) -> None:
        self._chain = chain
        self._config = config
        self._own_address = own_address
        self.contracts = chain.contracts
        self._ours = {each.address for each in (*self.contracts.own, *([ref.nft] if ref else []))}
        self._assets: dict[str | None, Asset] = {}

    async def asset(self, token: str | None) -> Asset:
        if token not in self._assets:
            self._assets[token] = await read_asset(self._chain, token)
        return self._assets[token]

    async def payee(self, text: str) -> Payee:
        return await find_payee(self._chain, self._config, text)

    def payment(self, payee: Payee, asset: Asset, amount: int) -> Action:
        assert payee.address
        self._check_payee(payee.address, asset)
        if amount <= 0:
            raise WalletError("The amount is not above zero, so there is nothing to send.")
        if asset.address:
            call = asset.contract.call("transfer", payee.address, amount)
        else:
            call = Call(payee.address, value=amount)
        summary = f"Pay {asset.format(amount)} to {payee}"
        return Action(Kind.PAYMENT, call, summary, payee, asset, amount)

    async def read(self, call: Call) -> Action:
        """Any call, apart from those to Promus's own contracts."""
        self._refuse_ours(call.to)
        if len(call.data) > LARGEST_CALL:
            raise WalletError(f"The call's data is over {LARGEST_CALL:,} bytes. Send less.")
        if not call.data:
            return self.payment(Payee(call.to), ETH, call.value)
        for name, kind in _TOKEN_CALLS.items():
            arguments = None if call.value else arguments_of(ERC20.function(name), call)
            if arguments and (asset := await self._token_at(call.to)):
                address, amount = arguments.values()
                if kind is Kind.PAYMENT:
                    return self.payment(Payee(address), asset, amount)
                self._check_payee(address, asset)
                unlimited = f"any amount of the token {asset.address}"
                shown = unlimited if amount >= 2**255 else asset.format(amount)
                summary = f"Let {address} take {shown}"
                danger = "they can take it at any later time" if amount else None
                return Action(kind, call, summary, Payee(address), asset, amount, danger=danger)
        if not await self._chain.code(call.to):  # the call would succeed, and its value be lost
            network = self._chain.network.name
            raise WalletError(f"There is no contract at {call.to} on {network}. Check the address.")
        return _opaque(call)

    async def _token_at(self, address: str) -> Asset | None:
        try:
            asset = await self.asset(address)
        except ConfigError:  # such as an NFT, whose `approve` has the same selector
            return None
        return asset if asset.address else None

    def _check_payee(self, address: str, asset: Asset) -> None:
        self._refuse_ours(address)
        if address in (ZERO_ADDRESS, asset.address):
            raise WalletError(f"What is sent to {address} is lost for good. Name another payee.")
        if address == self._own_address:
            raise WalletError(f"{address} is the agent's own wallet. Name another payee.")

    def _refuse_ours(self, address: str) -> None:
        if address in self._ours:
            raise WalletError(
                f"{address} is one of Promus's own contracts, which the wallet does not call or "
                "pay in this way. Use the command or tool for that purpose."
            )


def arguments_of(function: Member, call: Call) -> dict[str, Any] | None:
    """None unless the call's data is exactly this function with these arguments."""
    if call.data[:4] != function.selector:
        return None
    try:
        arguments = function.inputs.decode(call.data[4:])
        is_exact = function.inputs.encode(list(arguments.values())) == call.data[4:]
    except (DecodingError, EncodingError, ValueError, OverflowError):
        return None
    return arguments if is_exact else None


def one_line_json(value: object) -> str:
    """Quoted and in ASCII, so that text in it cannot pass for a line of the question."""
    return json.dumps(as_json(value))


def _opaque(call: Call) -> Action:
    known = next((each for each in _GIVING_AWAY if each.selector == call.data[:4]), None)
    function = known or call.function
    arguments = arguments_of(function, call) if function else None
    if function and arguments is not None:
        name, detail = function.signature, f"Arguments: {one_line_json([*arguments.values()])}"
    else:
        name, detail = known.signature if known else "a function", f"Data: {to_hex(call.data)}"
    value = f" with {format_ether(call.value)}" if call.value else ""
    danger = "the wallet cannot tell what this call moves, and its name is the caller's claim"
    return Action(
        Kind.CALL,
        call,
        f"Call {name} ({to_hex(call.data[:4])}) on {call.to}{value}",
        Payee(call.to),
        amount=call.value,
        details=(detail,),
        danger="it gives away tokens, or the right to take them" if known else danger,
    )
