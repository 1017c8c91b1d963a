"""The agent's own wallet."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

import attrs

from promus_core.chain import ETH, Asset, Call, Chain, Receipt, Ref
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.errors import ChainError, ConfigError, WalletError
from promus_core.ledger import Kind, Ledger, Outcome
from promus_core.locks import Locks
from promus_core.origin import Origin, current_origin
from promus_core.state import State
from promus_core.wallet.actions import Action, Payee, Reader
from promus_core.wallet.allowances import Allowances, SpendingLimits
from promus_core.wallet.books import Books
from promus_core.wallet.duties import Duties, listing_consent
from promus_core.wallet.errors import Refused
from promus_core.wallet.gas import GasCap
from promus_core.wallet.intents import Intents
from promus_core.wallet.journal import Entry
from promus_core.wallet.orders import Orders, Sent
from promus_core.wallet.oversight import Oversight, require_running
from promus_core.wallet.policy import Policy
from promus_core.wallet.sender import Sender
from promus_core.wallet.standing import Lookout
from promus_core.wallet.swaps import Commit, Swaps
from promus_core.wallet.teller import Order, Teller
from promus_core.wallet.terms import sweeping_terms
from promus_core.wallet.typed_data import TypedData


class Wallet:
    """Holds the agent's key, and applies the same policy to every caller.

    An `intent` is an idempotency key, such as "job 7: fund". Repeating it continues its transaction
    or gives its receipt again, and tries anew only if that one reverted or was superseded. Sending
    raises `Refused`, `Reverted`, `InsufficientFunds`, `Pending` or `Superseded`. With no
    `oversight`, the wallet signs only what a pause allows.
    """

    def __init__(
        self,
        key: bytes,
        chain: Chain,
        state: State,
        config: Config,
        clock: Clock | None = None,
        oversight: Oversight | None = None,
    ) -> None:
        clock = clock or Clock()
        self._chain = chain
        self._oversight = oversight
        self._ledger = ledger = oversight.ledger if oversight else Ledger(state, clock)
        locks = Locks(config.folder.locks)
        self._ref = ref = Ref.parse(config.identity.ref, config) if config.identity else None
        self._operator = config.identity.operator if config.identity else ""
        self._allowances = Allowances(config, ledger, clock)
        self._gas = gas = GasCap(config, chain.network, ledger, clock)
        books = Books(ledger, gas, lambda: oversight is None or oversight.pause.is_on, clock)
        self._sender = sender = Sender(key, chain, state, locks, config.wallet, clock, books)
        self._reader = Reader(chain, config, sender.address, ref)
        self._duties = Duties(ref, self._reader)
        self._lookout = Lookout(chain, sender, ref, state.host_id, clock)
        self._intents = Intents(sender, ledger, locks, clock)
        policy = Policy(config, self._allowances, gas, self._lookout, oversight)
        self._teller = Teller(sender, policy, ledger, oversight, chain.network, clock)
        self._orders = Orders(chain, sender, self._teller, self._intents, ledger, locks)
        self._swaps = Swaps(chain, ref, sender.address, self._reader, self._teller, self._orders)

    @property
    def address(self) -> str:
        return self._sender.address

    async def balance(self, token: str | None = None) -> int:
        """In wei, or in the token's base units."""
        return await (await self._reader.asset(token)).balance(self._chain, self.address)

    async def pay(
        self,
        to: str,
        amount: str | Decimal,
        token: str | None = None,
        *,
        intent: str | None = None,
        confirm: bool = False,
    ) -> Sent:
        """Pay an address or an agent in whole units. `confirm` asks even within an allowance."""
        payee, asset = await self._reader.payee(to), await self._reader.asset(token)
        action = self._reader.payment(payee, asset, asset.parse(amount))
        return await self._spend(action, intent, confirm)

    async def send(self, call: Call, *, intent: str | None = None, confirm: bool = False) -> Sent:
        """Any call but to Promus's own contracts. Unless it is a plain payment, it asks."""
        return await self._spend(await self._reader.read(call), intent, confirm)

    async def escrow(self, call: Call, *, intent: str | None = None, confirm: bool = False) -> Sent:
        """Fund a job as one payment to its provider, first approving exactly its tokens."""
        action = await self._duties.escrow(call)
        return await self._spend(action, intent, confirm)

    async def swap(self, terms: Any, commit: Commit) -> Sent:
        """Send Pulse's router a `SwapIntent` as one payment, first approving exactly its tokens.

        `commit` runs once the swap is allowed. A swap other than the committed one is never sent.
        """
        return await self._swaps.swap(terms, commit)

    async def drain(self, to: str | None = None, tokens: Iterable[str] = ()) -> list[Sent]:
        """Send all of these tokens, then all ETH but dust, to `to` or the operator. It always asks.

        The host's own code may do this during a pause, which is when it is most wanted.
        """
        payee = await self._reader.payee(self._operator if to is None else to)
        assets = {await self._reader.asset(token) for token in tokens} - {ETH}
        unfinished, nonce = await self.reconcile(), partial(self._chain.nonce, self.address)
        # One that no node holds, as during a pause, is no obstacle: the sweep takes its nonce.
        if unfinished and await nonce("pending") > await nonce("latest"):
            raise WalletError(f"{unfinished[0].hash} is still pending. Drain once it has ended.")
        sent = [await self._sweep(payee, each) for each in (*sorted(assets, key=str), ETH)]
        return [each for each in sent if each]

    def known_tokens(self) -> list[str]:
        """Those that it has paid with, or has an allowance in."""
        paid = (line.asset for line in self._ledger.lines() if line.status == Outcome.CONFIRMED)
        allowed = (asset for _payee, asset in self._allowances.in_force())
        return sorted({asset for asset in (*paid, *allowed) if asset and asset != ETH.key})

    async def limits(self) -> SpendingLimits:
        rooms = [
            self._allowances.room(allowance, await self._reader.asset(allowance.asset))
            for allowance in self._allowances.in_force().values()
        ]
        return SpendingLimits(tuple(rooms), self._gas.per_day, self._gas.spent_today)

    async def housekeep(self, call: Call, intent: str | None = None) -> Receipt:
        """Send one of the fixed calls to Promus's contracts that move no value, under the gas cap.

        Syncs and deadline actions go on during a pause and may use the reserves, unless it is a
        model's tool call that makes them.
        """
        order = Order(self._duties.housekeeping(call))
        if order.origin.tool:
            order.action = attrs.evolve(order.action, kind=Kind.HOUSEKEEPING)
        return (await self._orders.carry_out(order, intent)).receipt

    async def sign_typed_data(self, message: Mapping[str, Any]) -> bytes:
        """Sign a whole EIP-712 message. No allowance covers one, so it always asks."""
        typed, origin = TypedData.read(message), current_origin.get() or Origin()
        summary, facts = typed.lines[0], {"domain": typed.domain, "message": typed.message}
        danger = "whoever holds a signature can use it, perhaps to take tokens"
        oversight = require_running(self._oversight, summary)
        await oversight.ask(origin, typed.lines, facts, "no allowance covers a signature", danger)
        require_running(oversight, summary)
        self._teller.enter_signature(summary, origin)
        return self._sender.sign_message(typed.signable)

    async def consent_to_listing(self, deadline: int) -> bytes:
        """The signature with which the owner makes this the `agentWallet` of its listing."""
        message = await listing_consent(self._chain, self._ref, self.address, deadline)
        return self._sender.sign_message(TypedData.read(message).signable)

    async def is_active_host(self) -> bool:
        return (await self._lookout.read()).is_active

    async def take_over(self, *, unrecorded_syncs: int = 0) -> Receipt | None:
        """Make this host the one that spends allowances. None if it already is.

        Import the ledger first. If the wallet has sent more than the ledger and `unrecorded_syncs`
        explain, this period's allowances count as spent.
        """
        if self._ref is None:
            raise ConfigError("The agent has no token, so it has no other host to take over from.")
        if current_origin.get():
            raise Refused("A plugin or a tool cannot change the active host. Use `promus restore`.")

        def account_for(nonce: int) -> None:
            if self._ledger.unexplained(self.address, nonce) > unrecorded_syncs:
                self._ledger.count_allowances_as_spent()

        await self.reconcile()
        if await self.is_active_host():
            return None
        call = self._ref.nft.call("setActiveHost", self._ref.token, self._lookout.host_word)
        action = Action(Kind.TAKEOVER, call, "Make this host the active one")
        return (await self._orders.carry_out(Order(action, on_nonce=account_for), None)).receipt

    async def check_balance(self) -> int:
        """The balance, with a notice if it pays for few more syncs."""
        balance = await self.balance()
        if self._oversight:
            self._oversight.note_balance(balance, (await self._chain.fees()).price)
        return balance

    async def resume(self, intent: str) -> Receipt | None:
        """Wait for an earlier intent's outcome. None means that nothing was sent for it."""
        return await self._orders.resume(self._intents.latest(intent))

    async def refresh(self) -> None:
        """Look up what is pending, and send nothing."""
        for entry in self._sender.journal.unfinished():
            await self._sender.look_up(entry)

    async def reconcile(self) -> list[Entry]:
        """Look up or send again what earlier runs left unfinished. Returns what still is."""
        return await self._sender.reconcile()

    def find(self, intent: str) -> Entry | None:
        """What the journal knows of an intent, without asking the network."""
        return self._sender.journal.find(self._intents.latest(intent))

    async def _spend(self, action: Action, intent: str | None, confirm: bool) -> Sent:
        order = Order(action, must_ask=confirm)
        sent = await self._orders.carry_out(order, intent)
        if order.approved_fee is not None:  # otherwise the policy has looked at the balance
            with suppress(ChainError):
                await self.check_balance()
        return sent

    async def _sweep(self, payee: Payee, asset: Asset) -> Sent | None:
        amount, terms = await asset.balance(self._chain, self.address), None
        if amount and asset is ETH:
            trial = self._reader.payment(payee, asset, (amount + 1) // 2)
            terms = sweeping_terms(await self._sender.quote(trial.call))
            amount -= terms.most
        if amount <= 0:
            return None
        action, is_hosts = self._reader.payment(payee, asset, amount), current_origin.get() is None
        order = Order(action, must_ask=True, despite_pause=is_hosts, terms=terms)
        return await self._orders.carry_out(order, None)
