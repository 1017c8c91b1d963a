"""The kinds of `WalletError` that callers act on."""

from promus_core.errors import WalletError


class Refused(WalletError):
    """The policy, the operator or a pause said no. Nothing was signed."""


class InsufficientFunds(WalletError):
    """The account cannot pay for the transaction. Nothing was sent."""


class Pending(WalletError):
    """The transaction may still be mined. Repeat its intent to go on waiting."""

    def __init__(self, message: str, *, intent: str, transaction: str) -> None:
        super().__init__(message)
        self.intent = intent
        self.transaction = transaction


class Superseded(WalletError):
    """Another transaction took the nonce, so this one never happens. Try under a new intent."""
