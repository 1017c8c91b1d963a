"""The agent's own commitments."""

from contextlib import suppress

import attrs
from eth_abi.abi import encode
from eth_hash.auto import keccak
from msgspec.structs import replace

from promus_core import OPERATOR, BlockStore, PluginContext, StorageError, Wallet
from promus_core.chain import Chain, MissingDependency, NotDeployed, Ref, Reverted, to_hex
from promus_core.clock import Clock
from promus_core.inbox_key import InboxKey
from promus_core.origin import current_origin
from promus_core.storage import digest_of
from promus_core.wallet import Action
from promus_plugin_onchain.pulse.commitments.commitment import Commitment, Score, State, intent_hash
from promus_plugin_onchain.pulse.commitments.disclosure import Disclosure
from promus_plugin_onchain.pulse.commitments.making import Maker, check_reasoning
from promus_plugin_onchain.pulse.commitments.promises import Promise, Promises, intent_for
from promus_plugin_onchain.pulse.commitments.records import Records, open_records
from promus_plugin_onchain.pulse.commitments.sealing import open_reasoning, open_secrets
from promus_plugin_onchain.pulse.errors import PulseError
from promus_plugin_onchain.pulse.settings import PulseSettings

_OUTCOMES_AT_ONCE = 10
_CLOCK_SKEW_SECONDS = 30


@attrs.frozen(kw_only=True)
class Insight:
    """What this host knows of one of the agent's commitments, beyond what the contract says."""

    commitment: Commitment
    action: bytes | None
    """None if its record cannot be fetched or opened."""
    transactions: dict[str, str]
    """Those that this host sent for it, by step."""


class Commitments:
    def __init__(self, ctx: PluginContext) -> None:
        if ctx.config.identity is None:
            raise PulseError("The agent has no token to commit with. Make one with `promus init`.")
        self._ctx = ctx
        self.settings: PulseSettings = ctx.settings.pulse
        self.ref = Ref.parse(ctx.config.identity.ref, ctx.config)
        self.records = Records(ctx.require(Chain), ctx.require(Clock))
        self.promises = Promises(ctx)
        self._maker = Maker(ctx, self.ref, self.records, self.promises)

    async def commit(
        self,
        action: bytes,
        reasoning: str,
        *,
        delay: int | None = None,
        window: int | None = None,
        hold: bool = False,
        venue: str | None = None,
        trade: str | None = None,
    ) -> Commitment:
        """Commit to an action, which becomes public when it is revealed.

        Repeating a request that was cut short gives its commitment, and makes no second one.

        Args:
            delay: Seconds until the window opens, in place of the settings' figure.
            window: Seconds for which it stays open, likewise.
            hold: Have the keeper reveal it late in the window, and not as soon as that opens.
            venue: The hook, for a swap. A venue can slash the commitment.
            trade: For `Trading`, which names the swaps that the keeper should retry.
        """
        settings = attrs.evolve(
            self.settings,
            commit_payments=False,  # whose limit on the delay is for payments alone
            delay_seconds=self.settings.delay_seconds if delay is None else delay,
            window_seconds=self.settings.window_seconds if window is None else window,
        )
        return await self._maker.make(
            action, reasoning, settings, venue=venue, hold=hold, trade=trade
        )

    async def commit_to_text(self, text: str, reasoning: str) -> Commitment:
        """Only the text's hash is ever revealed, so that a model cannot publish notes this way."""
        for each in (text, reasoning):
            check_reasoning(each)
        return await self.commit(keccak(text.encode()), f"{text}\n\n{reasoning}")

    async def announce(self, payment: Action) -> None:
        """Commit to a payment, wait out the delay, and reveal it."""
        call = payment.call
        action = encode(["address", "uint256", "bytes32"], [call.to, call.value, keccak(call.data)])
        made = await self.commit(action, payment.summary)
        await self.keep(made, wait=self.settings.delay_seconds)

    async def get(self, id: int) -> Commitment:
        """One of this agent's own."""
        commitment = await self.records.get(id)
        if commitment.token != self.ref.token:
            raise PulseError(
                f"Commitment {id} is another agent's. `promus pulse introspect` lists this one's."
            )
        return commitment

    async def reveal(self, id: int, *, wait: float = 0) -> Commitment:
        """Keep a commitment, waiting up to `wait` seconds for its window. It is safe to repeat.

        For a swap this means giving it up: only `Trading.retry` sends it afterwards.
        """
        return await self.keep(await self.get(id), wait=wait)

    async def keep(self, commitment: Commitment, *, wait: float = 0) -> Commitment:
        if commitment.state is State.REVEALED:
            if promise := self.promises.find(commitment.intent_hash):
                self.promises.drop(promise)
            return commitment
        await self.wait_for_window(commitment, wait)
        promise = await self.promise_of(commitment)
        call = self.records.contract.call("reveal", commitment.id, promise.nonce, promise.action)
        try:
            await self._ctx.require(Wallet).housekeep(call, promise.intent("reveal"))
        except Reverted as error:
            # The keeper, or anyone who saw the nonce, may have been first.
            if (
                error.name != "NotPending"
                or State.numbered(*error.arguments.values()) != "revealed"
            ):
                raise
        self.promises.drop(promise)
        return attrs.evolve(commitment, state=State.REVEALED)

    async def wait_for_window(self, commitment: Commitment, patience: float) -> None:
        """Return once it is open. Raise if it never will be again, or not soon enough."""
        id, now = commitment.id, await self.records.now()
        if commitment.state in (State.VIOLATED, State.EXPIRED):
            raise PulseError(f"Commitment {id} has ended as {commitment.state}. Make a new one.")
        if commitment.opens_at - now > (patience and patience + _CLOCK_SKEW_SECONDS):
            raise PulseError(f"Commitment {id} opens at {commitment.opens}. Try again then.")
        # For a block from within the window too, unless the chain is idle and makes none.
        while now < commitment.opens_at or (
            now < commitment.opens_at + _CLOCK_SKEW_SECONDS
            and await self.records.chain.block_time() < commitment.opens_at
        ):
            # In short steps, since a local chain's clock may be moved.
            await self._ctx.require(Clock).sleep(self.records.chain.network.poll_seconds)
            now = await self.records.now()
        if now > commitment.closes_at:
            raise PulseError(f"Commitment {id} closed at {commitment.closes}. Make a new one.")

    async def promise_of(self, commitment: Commitment) -> Promise:
        """Its nonce and action, from this host or else from its block, checked against its hash."""
        if (promise := self.promises.find(commitment.intent_hash)) is None:
            secrets = open_secrets(await self._block(commitment), self._ctx.require(InboxKey))
            promise = Promise(
                intent_hash=commitment.intent_hash,
                nonce=secrets.nonce,
                action=secrets.action,
                deadline=commitment.opens_at,
                hold=True,
                principal=OPERATOR.key,
            )
        if intent_hash(self.ref.token, promise.nonce, promise.action) != commitment.intent_hash:
            raise PulseError(
                f"The saved action is not that of commitment {commitment.id}, and sending it "
                "would be a violation. Reveal it from where it was made, or let it expire."
            )
        return promise

    def give_up_trade(self, promise: Promise) -> None:
        """Nothing sends its swap unasked any more, and the keeper reveals it late."""
        if self.promises.find(promise.intent_hash):
            self.promises.save(replace(promise, trade=None, hold=True))

    async def introspect(self, id: int) -> Insight:
        commitment, action = await self.get(id), None
        with suppress(PulseError, StorageError):
            action = (await self.promise_of(commitment)).action
        wallet, sent = self._ctx.require(Wallet), {}
        for step in ("commit", "reveal", "swap"):
            if entry := wallet.find(intent_for(step, commitment.intent_hash)):
                sent[step] = entry.hash
        return Insight(commitment=commitment, action=action, transactions=sent)

    async def disclose(self, id: int) -> Disclosure:
        """One record's reasoning and key, for anyone to check with `verify_disclosure`."""
        if (origin := current_origin.get()) and origin.tool:
            raise PulseError("Only the operator discloses reasoning, with `promus pulse disclose`.")
        commitment = await self.get(id)
        block = await self._block(commitment)
        key = open_secrets(block, self._ctx.require(InboxKey)).key
        reasoning = open_reasoning(block, key, commitment.intent_hash)
        return Disclosure(self.ref.chain_id, id, reasoning, to_hex(key), to_hex(block))

    async def score(self, of: str | None = None, attester: str | None = None) -> Score:
        """This agent's, or that of any reference, listing or name."""
        async with open_records(self._ctx.config, of, self.records.chain) as (records, ref):
            return await records.score(ref, attester)

    async def count_pending(self) -> int:
        try:
            return await self.records.count_pending(self.ref.token)
        except (MissingDependency, NotDeployed):
            return 0

    async def publish(self) -> int:
        """Give the agent's ERC-8004 listing the outcomes that it lacks, and say how many."""
        backlog = await self.records.backlog(self.ref) or 0
        for _ in range(0, backlog, _OUTCOMES_AT_ONCE):
            call = self.records.contract.call("publish", self.ref.token, _OUTCOMES_AT_ONCE)
            await self._ctx.require(Wallet).housekeep(call)
        return backlog

    async def _block(self, commitment: Commitment) -> bytes:
        digest = commitment.reasoning_digest
        block = (await self._ctx.require(BlockStore).get([digest])).get(digest)
        if block is None or digest_of(block) != digest:
            raise StorageError(
                f"The record of commitment {commitment.id} is not in this block store. "
                "Use the store that the agent had when it committed."
            )
        return block
