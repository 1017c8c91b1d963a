"""What may be signed without the operator. It is asked under the nonce lock, for every caller."""

from fnmatch import fnmatchcase

import attrs

from promus_core.chain import format_ether
from promus_core.config import Config
from promus_core.grants import grant_for
from promus_core.ledger import Kind
from promus_core.origin import Origin
from promus_core.principals import Operator
from promus_core.wallet.actions import Action
from promus_core.wallet.allowances import Allowances
from promus_core.wallet.gas import ESSENTIAL, GasCap, balance_reserve, low_balance
from promus_core.wallet.oversight import Oversight
from promus_core.wallet.standing import Lookout
from promus_core.wallet.terms import Quote

COUNTED = frozenset({Kind.PAYMENT, Kind.TOKEN_APPROVAL, Kind.ESCROW, Kind.SWAP})
"""The kinds whose whole effect is a known amount for a known payee."""


@attrs.frozen
class Ruling:
    objection: str | None
    """Why the operator must be asked."""
    allowance: str | None = None
    """The budget to count it against."""


@attrs.frozen
class Policy:
    _config: Config
    _allowances: Allowances
    _gas: GasCap
    _lookout: Lookout
    _oversight: Oversight | None

    async def rule(self, action: Action, origin: Origin, nonce: int, quote: Quote) -> Ruling:
        """Its last await comes before it reads any total, so its answer is still true on return."""
        if action.kind in ESSENTIAL:
            return Ruling(self._gas.objection(action.kind, quote.most))
        if (ruling := self._allowance(action, origin)).objection:
            return ruling
        reserve = balance_reserve(quote.price)
        cost = action.call.value + quote.most
        standing = await self._lookout.before(nonce, cost + low_balance(quote.price))
        if action.kind in COUNTED and not standing.is_active:
            return Ruling("only the active host spends allowances, and this may not be it")
        if standing.balance < cost + reserve:
            return Ruling(f"it would use the last {format_ether(reserve)}, which is kept for syncs")
        if objection := self._gas.objection(action.kind, quote.most):
            return Ruling(objection)
        if self._oversight:
            self._oversight.note_balance(standing.balance - cost, quote.price)
        return self._allowance(action, origin)

    def _allowance(self, action: Action, origin: Origin) -> Ruling:
        if action.kind is Kind.HOUSEKEEPING:
            return Ruling(None)
        if action.kind not in COUNTED or action.payee is None:
            return Ruling("no allowance can cover a call whose effect the wallet cannot tell")
        payee, asset = action.payee, action.asset
        if (allowance := self._allowances.covering(payee, asset)) is None:
            return Ruling("no allowance covers it")
        if not self._is_granted(origin):
            return Ruling(f"{origin.principal.key} was not granted this tool by name")
        if allowance.to == str(payee.ref) and allowance.tenure != payee.tenure:
            return Ruling("its allowance is for another owner of that agent")
        room = self._allowances.room(allowance, asset)
        if room.is_unknown:
            return Ruling("another host may have spent its allowance (`promus allow --reopen`)")
        if action.amount > room.left:
            return Ruling(f"its allowance has {room}")
        return Ruling(None, room.budget)

    def _is_granted(self, origin: Origin) -> bool:
        """Guests get the host application's tools by default, and that is no grant of money."""
        if isinstance(origin.principal, Operator):
            return True
        patterns = grant_for(self._config, origin.principal).tools or ()
        return any(fnmatchcase(origin.tool or "", pattern) for pattern in patterns)
