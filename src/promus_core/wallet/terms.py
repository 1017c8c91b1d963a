"""How much gas a transaction may use, and at what price."""

import secrets

import attrs

from promus_core.chain import GWEI, Fees
from promus_core.errors import WalletError

_JITTER_WEI = 2**20


@attrs.frozen
class Terms:
    gas: int
    max_fee: int
    tip: int

    @property
    def most(self) -> int:
        return self.gas * self.max_fee


@attrs.frozen
class Quote:
    """A simulated transaction's fee in wei, which is apart from any value that it carries."""

    likely: int
    terms: Terms
    price: int
    """The going price of one unit of gas."""

    @property
    def most(self) -> int:
        """The balance must cover this, though only the gas used is charged."""
        return self.terms.most


def first_quote(estimate: int, fees: Fees, ceiling: int) -> Quote:
    if fees.price > ceiling:
        raise WalletError(
            f"Gas costs {fees.price / GWEI:g} gwei, above the ceiling of {ceiling / GWEI:g}. "
            "Wait, or raise wallet.max_fee_gwei in config.toml."
        )
    # Two intents for the same call may meet at one nonce. Were their bytes the same, each would
    # take the one transaction for its own.
    jitter = secrets.randbelow(_JITTER_WEI)
    max_fee = max(min(_with_headroom(fees) + jitter, ceiling - jitter), fees.price)
    terms = Terms(_with_margin(estimate), max_fee, fees.tip)
    return Quote(estimate * fees.price, terms, fees.price)


def sweeping_terms(quote: Quote) -> Terms:
    """With little headroom, since what a sweep sets aside for its fee and does not use stays."""
    tight = quote.price * 5 // 4 + secrets.randbelow(_JITTER_WEI)
    return attrs.evolve(quote.terms, max_fee=min(tight, quote.terms.max_fee))


def better_terms(old: Terms, estimate: int, fees: Fees, ceiling: int) -> Terms | None:
    """Terms that can replace `old`, if it has fallen behind and the ceiling leaves room."""
    if old.max_fee >= fees.price and old.tip >= fees.tip and old.gas >= estimate:
        return None
    if max(_outbid(old.max_fee), fees.price) > ceiling:
        return None
    max_fee = min(max(_outbid(old.max_fee), _with_headroom(fees)), ceiling)
    return Terms(max(old.gas, _with_margin(estimate)), max_fee, max(_outbid(old.tip), fees.tip))


def _with_margin(estimate: int) -> int:
    # On Arbitrum the estimate drifts with the parent chain's price, even for a plain transfer.
    return estimate * 6 // 5


def _with_headroom(fees: Fees) -> int:
    return 2 * fees.base + fees.tip


def _outbid(price: int) -> int:
    # Nodes replace a waiting transaction only if both its prices rise by a tenth or more.
    return price * 9 // 8 + 1
