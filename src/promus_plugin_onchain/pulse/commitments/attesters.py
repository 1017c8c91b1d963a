"""The two attesters that come with Promus, and the terms that any attester signs."""

from collections.abc import Mapping
from typing import Any

import attrs
import msgspec
from eth_account import Account

from promus_core import PluginContext, PluginError
from promus_core.chain import Chain, MissingDependency, Ref, as_json, from_hex, parse_address
from promus_plugin_onchain.pulse.attestation import AttestationRequest, Attester
from promus_plugin_onchain.pulse.commitments.commitment import SELF_ATTESTER, SELF_ATTESTER_KEY
from promus_plugin_onchain.pulse.commitments.disclosure import Hex
from promus_plugin_onchain.pulse.errors import PulseError
from promus_plugin_onchain.pulse.servers import optional_secret, post
from promus_plugin_onchain.pulse.settings import PulseSettings

RECORD_KEYS = ("pulse.attester", "pulse.history")

_TOKEN = "PROMUS_ATTESTER_TOKEN"
_LONGEST_SIGNATURE = 4096
_FIELDS = {
    "EIP712Domain": "string name,string version,uint256 chainId,address verifyingContract",
    "Attestation": "uint256 agentId,bytes32 intentHash,bytes32 reasoningDigest,uint32 delay,"
    "uint32 duration,address attester,address venue,uint64 sequence,uint64 deadline",
}


class SelfAttester:
    async def attest(self, request: AttestationRequest) -> bytes:
        signed = Account.sign_typed_data(SELF_ATTESTER_KEY, full_message=request.typed_data)
        return bytes(signed.signature)


class _Answer(msgspec.Struct):
    signature: Hex


@attrs.frozen
class RemoteAttester:
    _url: str

    async def attest(self, request: AttestationRequest) -> bytes:
        token = optional_secret(_TOKEN)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = await post(self._url, as_json(attrs.asdict(request)), headers)
        if not response.is_success:
            is_locked = response.status_code == 401
            raise PulseError(
                f"The attester refused with HTTP {response.status_code}, so nothing was committed. "
                + (f"Check {_TOKEN}." if is_locked else "Ask whoever runs it why.")
            )
        try:
            signature = from_hex(msgspec.convert(response.json(), _Answer).signature)
        except msgspec.ValidationError as error:
            raise PulseError("The attester gave no signature. Check attester_url.") from error
        if len(signature) > _LONGEST_SIGNATURE:
            raise PulseError("The attester's signature is too long to send. Check attester_url.")
        return signature


def attester_address(settings: PulseSettings) -> str:
    return parse_address(settings.attester) if settings.attester else SELF_ATTESTER


def attester_for(ctx: PluginContext, settings: PulseSettings) -> Attester:
    if settings.attester_url:
        return RemoteAttester(settings.attester_url)
    if attester_address(settings) == SELF_ATTESTER:
        return SelfAttester()
    try:
        return ctx.require(Attester)
    except PluginError as error:
        raise PulseError(
            f"Nothing signs for the attester {settings.attester}. "
            "Set attester_url, or enable a plugin that offers an Attester."
        ) from error


def typed_terms(chain: Chain, terms: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "types": {
            name: [{"type": kind, "name": key} for kind, key in map(str.split, fields.split(","))]
            for name, fields in _FIELDS.items()
        },
        "primaryType": "Attestation",
        "domain": {
            "name": "Pulse",
            "version": "1",
            "chainId": chain.network.chain_id,
            "verifyingContract": chain.contracts.pulse.address,
        },
        "message": dict(terms),
    }


def public_records(chain: Chain, ref: Ref, settings: PulseSettings) -> dict[str, str]:
    """The ENS text records that name an agent's attester and its history."""
    try:
        history = f"eip155:{ref.chain_id}:{chain.contracts.pulse.address}/{ref.token}"
    except MissingDependency:
        return {}
    attester = attester_address(settings)
    shown = "self-attested" if attester == SELF_ATTESTER else attester
    return dict(zip(RECORD_KEYS, (shown, history), strict=True))
