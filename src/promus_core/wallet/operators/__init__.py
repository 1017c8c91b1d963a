"""The kinds of wallet that an operator may have. `open_operator` chooses among them."""

from promus_core.wallet.operators.browser import BrowserOperator
from promus_core.wallet.operators.key import KeyOperator
from promus_core.wallet.operators.key_file import read_key_file
from promus_core.wallet.operators.page import ShowPage, open_in_browser, open_page

__all__ = [
    "BrowserOperator",
    "KeyOperator",
    "ShowPage",
    "open_in_browser",
    "open_page",
    "read_key_file",
]
