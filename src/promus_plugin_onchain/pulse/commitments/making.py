"""Makes one commitment: seals the reasoning, has it attested, saves the secrets, and sends it."""

import hashlib
from contextlib import suppress
from typing import Any

import attrs
from msgspec.structs import replace

from promus_core import BlockStore, LimitError, PluginContext, Wallet
from promus_core.chain import ZERO_ADDRESS, Call, Receipt, Ref, Reverted
from promus_core.inbox_key import InboxKey
from promus_core.locks import Locks
from promus_core.origin import Origin, current_origin
from promus_core.storage import digest_of
from promus_core.wallet import Status, Superseded
from promus_plugin_onchain.pulse.attestation import AttestationRequest
from promus_plugin_onchain.pulse.commitments.attesters import (
    attester_address,
    attester_for,
    typed_terms,
)
from promus_plugin_onchain.pulse.commitments.commitment import Commitment, intent_hash
from promus_plugin_onchain.pulse.commitments.promises import Promise, Promises
from promus_plugin_onchain.pulse.commitments.records import Records
from promus_plugin_onchain.pulse.commitments.sealing import Secrets, open_secrets, seal
from promus_plugin_onchain.pulse.errors import PulseError
from promus_plugin_onchain.pulse.settings import PulseSettings

LONGEST_ACTION = 4096
LONGEST_REASONING = 65_536
MOST_PENDING = 16
"""For tool calls. The keeper reveals out of the gas reserve, which a model must not use up."""

_SIGNATURE_SECONDS = 600
_SEQUENCE_RACES = 3


def check_reasoning(reasoning: str) -> None:
    try:
        size = len(reasoning.encode())
    except UnicodeEncodeError as error:
        raise PulseError("The reason is not valid text. Give it in UTF-8.") from error
    if not reasoning.strip():
        raise PulseError("A commitment records its reasoning. Give a reason.")
    if size > LONGEST_REASONING:
        raise LimitError(f"The reason is over {LONGEST_REASONING:,} bytes. Shorten it.")


@attrs.frozen
class Maker:
    _ctx: PluginContext
    _ref: Ref
    _records: Records
    _promises: Promises

    async def make(
        self,
        action: bytes,
        reasoning: str,
        settings: PulseSettings,
        *,
        venue: str | None,
        hold: bool,
        trade: str | None,
    ) -> Commitment:
        check_reasoning(reasoning)
        if len(action) > LONGEST_ACTION:
            raise LimitError(f"The action is over {LONGEST_ACTION:,} bytes. Commit to its hash.")
        origin, secrets = current_origin.get() or Origin(), Secrets.new(action)
        asked = origin.principal.key, action, reasoning, venue, settings
        promise = Promise(
            intent_hash=intent_hash(self._ref.token, secrets.nonce, action),
            nonce=secrets.nonce,
            action=action,
            deadline=0,
            request=hashlib.sha256(ascii(asked).encode()).hexdigest(),
            hold=hold,
            trade=trade,
            principal=origin.principal.key,
            tool=origin.tool,
        )
        # A signature is for one place in the agent's sequence, so commits take turns.
        async with Locks(self._ctx.config.folder.locks).hold("pulse-commit"):
            await self._finish_earlier()
            made = await self._repeated(promise) or await self._make(
                promise, secrets, reasoning, settings, venue
            )
            if saved := self._promises.find(made.intent_hash):
                self._promises.save(replace(saved, request=None))
        return made

    async def _repeated(self, promise: Promise) -> Commitment | None:
        for earlier in self._promises.all():
            if earlier.request == promise.request:
                found = await self._records.find(self._ref.token, earlier.intent_hash)
                if found and await self._records.now() <= found.closes_at:
                    return found
        return None

    async def _make(
        self,
        promise: Promise,
        secrets: Secrets,
        reasoning: str,
        settings: PulseSettings,
        venue: str | None,
    ) -> Commitment:
        if promise.tool and await self._is_at_limit():
            raise LimitError(f"{MOST_PENDING} commitments are open. Keep some of them first.")
        block = await self._seal(reasoning, secrets, promise)
        for races_left in reversed(range(_SEQUENCE_RACES)):
            terms = await self._terms(promise, digest_of(block), settings, venue)
            request = AttestationRequest(
                typed_data=typed_terms(self._records.chain, terms),
                reasoning=reasoning,
                block=block,
                **attrs.asdict(secrets),
            )
            signature = await attester_for(self._ctx, settings).attest(request)
            await self._ctx.require(BlockStore).put({digest_of(block): block})
            call = self._records.contract.call("commit", terms, signature)
            try:
                receipt = await self._send(call, replace(promise, deadline=terms["deadline"]))
                break
            except Reverted as error:
                if error.name == "InvalidAttestation":
                    raise PulseError(
                        f"The signature is not that of {terms['attester']}, so nothing was "
                        "committed. Check the attester's address in config.toml."
                    ) from error
                if error.name != "StaleSequence" or not races_left:
                    raise
        [logged] = self._records.contract.events("Committed", receipt.logs)
        return Commitment.from_chain({**logged.arguments, "state": 1, "executed": False})

    async def _finish_earlier(self) -> None:
        wallet = self._ctx.require(Wallet)
        for promise in self._promises.all():
            entry = wallet.find(promise.intent("commit"))
            if entry and entry.status is Status.PENDING:
                with suppress(Reverted, Superseded):
                    await wallet.resume(promise.intent("commit"))

    async def _is_at_limit(self) -> bool:
        if await self._records.count_pending(self._ref.token) < MOST_PENDING:
            return False
        now, pending = await self._records.now(), await self._records.pending(self._ref.token)
        return sum(now <= each.closes_at for each in pending) >= MOST_PENDING

    async def _seal(self, reasoning: str, secrets: Secrets, promise: Promise) -> bytes:
        token = await self._records.chain.read(self._ref.nft.call("agentOf", self._ref.token))
        stale = PulseError(f"This host's keys no longer speak for {self._ref}. Restore the agent.")
        if token["writer"] != self._ctx.require(Wallet).address:
            raise stale
        block = seal(reasoning, secrets, promise.intent_hash, token["inboxKey"])
        try:  # or an endpoint could name a key of its own, and read the block
            open_secrets(block, self._ctx.require(InboxKey))
        except PulseError as error:
            raise stale from error
        return block

    async def _terms(
        self, promise: Promise, digest: bytes, settings: PulseSettings, venue: str | None
    ) -> dict[str, Any]:
        return {
            "agentId": self._ref.token,
            "intentHash": promise.intent_hash,
            "reasoningDigest": digest,
            "delay": settings.delay_seconds,
            "duration": settings.window_seconds,
            "attester": attester_address(settings),
            "venue": venue or ZERO_ADDRESS,
            "sequence": await self._records.read("countOf", self._ref.token),
            "deadline": int(await self._records.now()) + _SIGNATURE_SECONDS,
        }

    async def _send(self, call: Call, promise: Promise) -> Receipt:
        wallet, intent = self._ctx.require(Wallet), promise.intent("commit")
        self._promises.save(promise)
        try:
            return await wallet.housekeep(call, intent)
        except Exception:
            entry = wallet.find(intent)
            if entry is None or entry.status not in (Status.PENDING, Status.CONFIRMED):
                self._promises.drop(promise)
            raise
