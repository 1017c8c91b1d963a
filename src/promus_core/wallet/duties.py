"""The fixed list of calls that the wallet makes to Promus's contracts and their dependencies.

A call belongs here only if no choice of its arguments can send the agent's money anywhere new.
Those that end a job pay out what was counted when it was funded.
"""

from collections.abc import Mapping
from typing import Any

import attrs

from promus_core.chain import AGENT_NFT, MARKET, ZERO_ADDRESS, Call, Chain, Contract, Ref
from promus_core.errors import WalletError
from promus_core.ledger import Kind
from promus_core.naming import listing_of
from promus_core.wallet.actions import Action, Reader, arguments_of

_DUTIES: Mapping[str, Mapping[Kind, str]] = {
    "PromusAgentNFT": {Kind.SYNC: "advanceHeads"},
    "PromusInbox": {Kind.HOUSEKEEPING: "send"},
    "PromusMarket": {
        Kind.HOUSEKEEPING: "take decline accept proposeSplit",
        Kind.DEADLINE: "cancel markDone dispute giveEvidence expire withdraw",
    },
    "PromusVault": {Kind.HOUSEKEEPING: "setURI unsetStaleWallet"},
    "Pulse": {Kind.HOUSEKEEPING: "commit expireMany publish", Kind.DEADLINE: "reveal"},
    "ReputationRegistry": {Kind.HOUSEKEEPING: "giveFeedback"},
}

_DOMAIN_FIELDS = "string name,string version,uint256 chainId,address verifyingContract"
_CONSENT_FIELDS = "uint256 agentId,address newWallet,address owner,uint256 deadline"


class Duties:
    def __init__(self, ref: Ref | None, reader: Reader) -> None:
        self._ref = ref
        self._reader = reader
        self._listed = {
            (_address(contract, ref), contract.function(name).selector): (
                kind,
                f"{contract.name}.{name}",
            )
            for contract in (*reader.contracts.own, *reader.contracts.dependencies)
            for kind, names in _DUTIES.get(contract.name, {}).items()
            for name in names.split()
        }

    def housekeeping(self, call: Call) -> Action:
        if call.value or (listed := self._listed.get((call.to, call.data[:4]))) is None:
            raise WalletError(
                f"{call} is not housekeeping, so the wallet will not sign it as such."
            )
        kind, name = listed
        return Action(kind, call, name)

    async def escrow(self, call: Call) -> Action:
        """The funding of a job, as a payment to its provider."""
        arguments = arguments_of(MARKET.function("createJob"), call)
        if not (arguments and call.to == MARKET.address):
            raise WalletError(f"{call} funds no escrow that the wallet knows.")
        terms = arguments["terms"]
        # Anyone can name this wallet as their own agent's writer, and would get the refund.
        if not self._ref or self._ref != _agent(self._ref, terms["buyerId"]):
            raise WalletError("The job's buyer is not this agent, so the wallet will not fund it.")
        if call.value != (terms["amount"] if terms["asset"] == ZERO_ADDRESS else 0):
            raise WalletError("The ETH sent with the job is not its price. Make them agree.")
        provider = await self._reader.payee(str(_agent(self._ref, terms["providerId"])))
        payee = attrs.evolve(provider, address=None)
        asset, steward = await self._reader.asset(terms["asset"]), terms["steward"]["agentId"]
        return Action(
            Kind.ESCROW,
            call,
            f"Put {asset.format(terms['amount'])} in escrow for {payee}",
            payee,
            asset,
            terms["amount"],
            details=(
                f"Steward: {_agent(self._ref, steward) if steward else 'none'}",
                f"Provider's share if a dispute lapses: {terms['fallbackShare'] / 100:g}%",
            ),
        )


async def listing_consent(
    chain: Chain, ref: Ref | None, wallet: str, deadline: int
) -> dict[str, Any]:
    """The one message that is signed unasked: the wallet is that of its own agent's listing."""
    if not (ref and (listing := await listing_of(chain, ref))):
        raise WalletError("The agent has no listing. Run `promus listing register`.")
    registry = chain.contracts.identity_registry
    return {
        "types": {
            "EIP712Domain": _fields(_DOMAIN_FIELDS),
            "AgentWalletSet": _fields(_CONSENT_FIELDS),
        },
        "primaryType": "AgentWalletSet",
        "domain": {
            "name": "ERC8004IdentityRegistry",
            "version": "1",
            "chainId": chain.network.chain_id,
            "verifyingContract": registry.address,
        },
        "message": {
            "agentId": listing[0],
            "newWallet": wallet,
            "owner": await chain.read(registry.call("ownerOf", listing[0])),
            "deadline": deadline,
        },
    }


def _fields(listed: str) -> list[dict[str, str]]:
    return [{"type": kind, "name": name} for kind, name in map(str.split, listed.split(","))]


def _address(contract: Contract, ref: Ref | None) -> str:
    return ref.contract if ref and contract is AGENT_NFT else contract.address


def _agent(own: Ref, token: int) -> Ref:
    return Ref(own.chain_id, AGENT_NFT.address, token)
