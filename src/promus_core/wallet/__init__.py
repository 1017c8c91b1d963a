"""The only code that signs: the agent's wallet, the operator's, and the journal under both."""

from promus_core.wallet.actions import Action, Payee
from promus_core.wallet.agent import Wallet
from promus_core.wallet.deployment import DeployPlan, deploy, plan_deploy
from promus_core.wallet.errors import InsufficientFunds, Pending, Refused, Superseded
from promus_core.wallet.journal import Entry, Status
from promus_core.wallet.keys import address_of
from promus_core.wallet.operator import OperatorWallet, open_operator
from promus_core.wallet.orders import Sent
from promus_core.wallet.oversight import Oversight, PaymentHook
from promus_core.wallet.terms import Quote

__all__ = [
    "Action",
    "DeployPlan",
    "Entry",
    "InsufficientFunds",
    "OperatorWallet",
    "Oversight",
    "Payee",
    "PaymentHook",
    "Pending",
    "Quote",
    "Refused",
    "Sent",
    "Status",
    "Superseded",
    "Wallet",
    "address_of",
    "deploy",
    "open_operator",
    "plan_deploy",
]
