"""The operator's changes to allowances. They are no methods of the wallet, which plugins hold."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import attrs
import tomlkit

from promus_core.activity import ActivityLog
from promus_core.chain import Ref, read_asset
from promus_core.clock import Clock
from promus_core.config import Allowance, Config
from promus_core.config_file import edit_config
from promus_core.devnet import open_chain
from promus_core.errors import ConfigError
from promus_core.ledger import Ledger
from promus_core.naming import is_alias, is_name
from promus_core.state import State
from promus_core.wallet.actions import find_payee
from promus_core.wallet.allowances import normalised


async def bind_payee(config: Config, text: str) -> str:
    """What an allowance for `text` is written for, so that no later change of records moves it.

    An ENS name becomes its present address, and a listing its token. All else stays as it is.
    """
    if not is_alias(text, config):
        return text.strip()
    async with open_chain(config) as chain:
        payee = await find_payee(chain, config, text)
    return str(payee.address) if is_name(text) else payee.key


async def allow(config: Config, allowance: Allowance) -> Config:
    """Add an allowance, or replace the one for its payee and asset. What was spent stays counted.

    One for an agent is tied to that agent's present owner.
    """
    allowance = normalised(allowance, config)
    async with open_chain(config) as chain:
        asset = await read_asset(chain, allowance.asset)
        if allowance.tenure:
            payee = await find_payee(chain, config, allowance.to)
            allowance = attrs.evolve(allowance, tenure=payee.tenure)
    table: dict[str, object] = {"to": allowance.to, "asset": asset.key}
    for period, limit in allowance.limits.items():
        asset.parse(limit)  # refuses more decimals than it has
        table[f"per_{period}"] = f"{limit:f}"
    if allowance.tenure:
        table["tenure"] = allowance.tenure

    def put(document: tomlkit.TOMLDocument) -> None:
        _remove(document, config, allowance.to, asset.key)
        document.setdefault("allowances", tomlkit.aot()).append(table)

    with _announced(config, "allow") as ledger:
        changed = edit_config(config, put)
        ledger.note_allowances_edited()
    return changed


def disallow(config: Config, to: str, asset: str = "ETH") -> Config:
    """Remove an allowance. It needs no network."""

    def remove(document: tomlkit.TOMLDocument) -> None:
        if not _remove(document, config, to, asset):
            raise ConfigError("There is no such allowance. `promus allow` lists them.")

    with _announced(config, "disallow") as ledger:
        changed = edit_config(config, remove)
        ledger.note_allowances_edited()
    return changed


def forget_unknown_spending(config: Config) -> None:
    """Open the allowances that were closed because another host may have spent them."""
    with _announced(config, "reopen allowances") as ledger:
        ledger.forget_unknown_spending()


@contextmanager
def _announced(config: Config, event: str) -> Iterator[Ledger]:
    with closing(State(config.folder.state_file)) as state:
        yield Ledger(state, Clock())
        with closing(ActivityLog(config.folder.activity, state.host_id, Clock())) as log:
            log.record(event)


def _remove(document: tomlkit.TOMLDocument, config: Config, to: str, asset: str) -> bool:
    tables, wanted = document.get("allowances", []), _key(config, to, asset)
    found = [
        place
        for place, table in enumerate(tables)
        if _key(config, table["to"], table.get("asset", "ETH")) == wanted
    ]
    for place in reversed(found):
        del tables[place]
    if found and not tables:
        del document["allowances"]
    return bool(found)


def _key(config: Config, to: str, asset: str) -> tuple[str, str]:
    with suppress(ConfigError):  # one with a typo can still be removed
        to = str(Ref.parse(to, config))
    return to.strip().lower(), asset.strip().lower()
