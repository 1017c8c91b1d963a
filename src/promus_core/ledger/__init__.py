"""What the agent has spent, on models and on its chain. Reading it loads no chain library."""

from promus_core.ledger.ledger import Ledger
from promus_core.ledger.models import ModelSpending
from promus_core.ledger.report import Line, Total, to_csv, totals
from promus_core.ledger.transactions import GAS, UNKNOWN_SPENDING, Kind, Outcome, Record

__all__ = [
    "GAS",
    "UNKNOWN_SPENDING",
    "Kind",
    "Ledger",
    "Line",
    "ModelSpending",
    "Outcome",
    "Record",
    "Total",
    "to_csv",
    "totals",
]
