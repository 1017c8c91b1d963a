"""The only code that signs: the agent's wallet, the operator's, and the journal under both."""

from promus_core.wallet.actions import Action, Payee, find_payee
from promus_core.wallet.agent import Wallet
from promus_core.wallet.allowances import Room, SpendingLimits
from promus_core.wallet.deployment import (
    DeployPlan,
    deploy,
    plan_deploy,
    record_deployment,
    send_repeatably,
)
from promus_core.wallet.errors import InsufficientFunds, Pending, Refused, Superseded
from promus_core.wallet.funding import TopUpPlan, plan_top_up, top_up
from promus_core.wallet.granting import allow, bind_payee, disallow, forget_unknown_spending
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
    "Room",
    "Sent",
    "SpendingLimits",
    "Status",
    "Superseded",
    "TopUpPlan",
    "Wallet",
    "address_of",
    "allow",
    "bind_payee",
    "deploy",
    "disallow",
    "find_payee",
    "forget_unknown_spending",
    "open_operator",
    "plan_deploy",
    "plan_top_up",
    "record_deployment",
    "send_repeatably",
    "top_up",
]
