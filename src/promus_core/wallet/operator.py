"""The wallet of the person who owns the agent, and the one place where it is chosen."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, Protocol

from promus_core.chain import DEVNET, Call, Chain, Network, Receipt
from promus_core.clock import Clock
from promus_core.config import Config, suggestion
from promus_core.devnet import DevnetFolder
from promus_core.errors import ConfigError
from promus_core.home import devnet_folder
from promus_core.locks import Locks
from promus_core.state import Database
from promus_core.wallet.keys import parse_key
from promus_core.wallet.operators import (
    BrowserOperator,
    KeyOperator,
    ShowPage,
    open_in_browser,
    open_page,
    read_key_file,
)
from promus_core.wallet.sender import Sender
from promus_core.wallet.terms import Quote

_CHOICE = "PROMUS_OPERATOR_WALLET"
_VARIABLES = {"key": "PROMUS_OPERATOR_KEY", "keystore": "PROMUS_OPERATOR_KEYSTORE"}
_KINDS = (*_VARIABLES, "browser", "devnet")


class OperatorWallet(Protocol):
    @property
    def address(self) -> str: ...

    async def sign_typed_data(self, message: dict[str, Any]) -> bytes:
        """Sign a whole EIP-712 message: `types`, `primaryType`, `domain` and `message`."""

    async def quote(self, call: Call) -> Quote:
        """Simulate a call and price it, signing nothing."""

    async def send(self, call: Call, intent: str | None = None) -> Receipt:
        """Send a call and wait until it is mined.

        Repeating an `intent` continues its transaction, or gives its outcome again. Raises
        `Reverted`, `InsufficientFunds`, `Pending` or `Superseded`.
        """

    async def resume(self, intent: str) -> Receipt | None:
        """Wait for an earlier intent's outcome. None means that nothing was sent for it."""


@asynccontextmanager
async def open_operator(
    config: Config,
    chain: Chain,
    *,
    password: str | None = None,
    show_page: ShowPage = open_in_browser,
) -> AsyncIterator[OperatorWallet]:
    """The wallet that the environment names, or on the devnet a throwaway one.

    Its journal belongs to the home rather than to an agent, since all of them share its nonces.

    Args:
        password: A keystore file's, in place of `PROMUS_OPERATOR_PASSWORD` or a prompt.
        show_page: Brings the operator to the URL at which a browser wallet signs.
    """
    kind, folder = _choose(chain.network), config.home / "operator"
    with closing(Database(folder / "journal.db")) as database:
        if kind == "browser":
            await chain.request("eth_chainId")  # nobody should be called to a page for nothing
            async with open_page(show_page) as page:
                yield await BrowserOperator.connect(page, chain, database, config.wallet, Clock())
        else:
            key, locks = await _find_key(kind, config, password), Locks(folder / "locks")
            yield KeyOperator(key, Sender(key, chain, database, locks, config.wallet, Clock()))


def _choose(network: Network) -> str:
    given = [kind for kind, variable in _VARIABLES.items() if _setting(variable)]
    chosen, is_devnet = _setting(_CHOICE).lower(), network.chain_id == DEVNET.chain_id
    if (chosen == "browser" and not network.rpc_url) or (chosen == "devnet" and not is_devnet):
        chosen = ""  # a choice that is meant for other networks, and cannot work on this one
    if chosen:
        if chosen not in _KINDS:
            raise ConfigError(f"{_CHOICE} names no kind of wallet. {suggestion(chosen, _KINDS)}")
        if chosen in _VARIABLES and chosen not in given:
            raise ConfigError(f"{_CHOICE} is {chosen}, so set {_VARIABLES[chosen]} too.")
        return chosen
    if len(given) > 1:
        raise ConfigError(
            f"Both {' and '.join(_VARIABLES.values())} are set. "
            f"Unset one, or set {_CHOICE} to key or keystore."
        )
    if not given and not is_devnet:
        raise ConfigError(
            f"There is no operator wallet for {network.name}. Set {_CHOICE}=browser, "
            "or PROMUS_OPERATOR_KEYSTORE to a keystore file, or PROMUS_OPERATOR_KEY to a key."
        )
    return given[0] if given else "devnet"


async def _find_key(kind: str, config: Config, password: str | None) -> bytes:
    if kind == "key":
        return parse_key(_setting(_VARIABLES[kind]), _VARIABLES[kind])
    if kind == "keystore":
        return await read_key_file(Path(os.path.expanduser(_setting(_VARIABLES[kind]))), password)
    folder = DevnetFolder(devnet_folder(config.home))
    return parse_key(folder.operator_key(), str(folder.key_file))


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()
