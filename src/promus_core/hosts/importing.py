"""Makes an agent on this host from an archive, or from another agent that is here."""

import asyncio
import os
import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal

import attrs
import tomlkit

from promus_core.active_host import remember_active
from promus_core.agents import use_agent
from promus_core.archive import is_archive, unpack
from promus_core.checkpoint import Keeper
from promus_core.clock import Clock
from promus_core.config import Config, list_agents, read_toml_text
from promus_core.errors import ConfigError, PromusError, StorageError
from promus_core.events import EventQueue
from promus_core.files import TEMPORARY_PREFIX, make_private_folder, write_atomically
from promus_core.home import AgentFolder, promus_home
from promus_core.hosts.exporting import AGENT, WORKSPACES, files_of
from promus_core.ledger import Ledger
from promus_core.locks import Locks
from promus_core.memory import Memory
from promus_core.runtime.lifecycle import DRAFT, create_agent, settings_text
from promus_core.runtime.takeover import (
    Consent,
    Decide,
    Review,
    Setting,
    compare_settings,
    decide,
    nest_settings,
    remember_adopted,
    split_settings,
    take_over_if_possible,
    with_settings,
)
from promus_core.snapshot import Progress, disk_errors, has_history
from promus_core.state import State
from promus_core.wallet import OperatorWallet

_KEPT_FOR_A_NEW_TOKEN = ("memory", "activity", "versions", "scopes", "state.db")
_OF_ONE_NETWORK = ("allowances", "wallet", "storage.backend")
_ENDPOINTS = ("storage.backend", "storage.ipfs_api_url", "storage.ipfs_gateway")


@attrs.frozen
class Source:
    """What `import` was pointed at. `notes` is a folder or a file for `import_notes`."""

    kind: Literal["archive", "agent", "notes"]
    path: Path


def find_source(
    given: str | os.PathLike[str], home: str | os.PathLike[str] | None = None
) -> Source:
    """An archive, else the name of an agent on this host, else a path."""
    path = Path(given).expanduser()
    with disk_errors():
        if is_archive(path):
            return Source("archive", path)
        if os.fspath(given) in list_agents(home):
            path = Config(name=os.fspath(given), home=home, embedded=False).folder.root
        if not path.exists():
            raise ConfigError(f"There is no file, folder or agent {os.fspath(given)!r}. Check it.")
        return Source("agent" if AgentFolder(path).is_ours else "notes", path.resolve())


async def import_agent(
    source: str | os.PathLike[str],
    *,
    passphrase: str | None = None,
    name: str | None = None,
    network: str | None = None,
    settings: Mapping[str, Any] | None = None,
    consent: Decide | None = None,
    home: str | os.PathLike[str] | None = None,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
    progress: Progress | None = None,
) -> Config:
    """Make an agent from an archive, or from the name or folder of one here. The source stays.

    Args:
        network: Mint a new token there, with new keys. That agent becomes the one in use.
        settings: Further keys for `config.toml`, which win over the source's.
        consent: As for `restore_agent`. A function is asked about the source's settings and,
            for a takeover, again if the active host's checkpoint has anything newer.
    """
    home = promus_home(home)
    found, consent = find_source(source, home), consent or Consent(take_over=False)
    if found.kind == "notes":
        raise ConfigError(f"{found.path} is no archive or agent. Import it as notes instead.")
    if found.kind == "agent" and not network:
        raise ConfigError(
            "That agent is here already. Give a --network to mint a copy, or ./NAME for a folder."
        )
    staging = home / f"{TEMPORARY_PREFIX}import"
    with disk_errors():
        async with Locks(home / "locks").hold("import"):
            shutil.rmtree(staging, ignore_errors=True)  # what a killed import left behind
            make_private_folder(staging)
            try:
                old_name = await asyncio.to_thread(_stage, found, passphrase, staging, progress)
                blank = _place_for(name, old_name, network, home)
                staged = AgentFolder(staging / AGENT)
                text, agreed = await _settle(
                    blank, staged, network, settings or {}, consent, found.kind == "agent"
                )
                _move_in(staging, blank.folder, DRAFT if network else "config.toml", text)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    if network:
        return await _mint(blank, operator, recovery_code, progress)
    config = Config.load(blank.name, home=home)
    with Memory(config) as memory:
        await asyncio.to_thread(memory.refresh)
    if not (config.identity and agreed.take_over):
        return config

    async def ask_only_about_news(review: Review) -> Consent:
        return await decide(consent, review) if review.settings else agreed

    return await take_over_if_possible(config, ask_only_about_news, pull=True)


def _stage(source: Source, passphrase: str | None, into: Path, progress: Progress | None) -> str:
    """Gives the name that the agent had."""
    if source.kind == "archive":
        if not passphrase:
            raise ConfigError(f"{source.path} is encrypted. Give its passphrase.")
        name = str(unpack(source.path, passphrase, into, progress).get("name"))
    else:
        name = source.path.name
        with files_of(AgentFolder(source.path)) as (files, _skipped):
            for path, file in files.items():
                make_private_folder((into / path).parent)
                with suppress(FileNotFoundError):
                    shutil.copy2(file, into / path)
    if not (into / AGENT / "config.toml").is_file():
        raise StorageError(
            f"{source.path} holds no finished agent. Check that it is the right one."
        )
    return name


def _place_for(name: str | None, old_name: str, network: str | None, home: Path) -> Config:
    blank = Config(name=name or old_name, home=home, embedded=False)
    if network and not name and blank.folder.root.exists():
        blank = blank.replace(name=f"{old_name}-{network.replace('.', '-')}"[:64])
    if (blank.folder.root / DRAFT).exists():
        raise ConfigError(
            f"{blank.name!r} is half made. Finish with `promus init --resume --name {blank.name}`."
        )
    for folder in (blank.folder.root, blank.folder.workspaces):
        if os.path.lexists(folder):
            raise ConfigError(f"{folder} is in use. Import under another --name.")
    return blank


async def _settle(
    blank: Config,
    staged: AgentFolder,
    network: str | None,
    settings: Mapping[str, Any],
    consent: Decide,
    is_local: bool,
) -> tuple[str, Consent]:
    """Make the staged copy a host of its own, and give the settings that were agreed to."""
    old_text = read_toml_text(staged.config_file)
    old, theirs = blank.with_toml(old_text), split_settings(old_text)
    # No token can be reached without these. A local agent's settings are in force here already.
    needed = {*_ENDPOINTS, f"networks.{network or old.network}", *(theirs if is_local else ())}
    needed -= set(_OF_ONE_NETWORK if network else ())
    given = {key: value for key, value in theirs.items() if key in needed}
    given |= split_settings(tomlkit.dumps(settings))
    if network:
        text = settings_text(blank, network, True, None, nest_settings(given))
    else:
        token = {"network": old.network, "identity": old.identity and attrs.asdict(old.identity)}
        text = tomlkit.dumps(
            {key: each for key, each in token.items() if each} | nest_settings(given)
        )
    changes = compare_settings(blank.with_toml(text), split_settings(text), theirs, given)
    if network:
        changes = tuple(map(_for_a_new_token, changes))
    can_take_over = old.identity is not None and not network
    agreed = await decide(consent, Review(settings=changes, can_take_over=can_take_over))
    if agreed.checkpoint:
        text = with_settings(text, changes, trust=agreed.trust)
    staged.config_file.unlink()
    if network or old.identity:
        await asyncio.to_thread(_become_another_host, staged, is_new_token=bool(network))
    return text, agreed


def _for_a_new_token(setting: Setting) -> Setting:
    if setting.key in _OF_ONE_NETWORK and setting.toml:
        return attrs.evolve(setting, comes="never", reason="it was meant for the old network")
    return setting


def _become_another_host(folder: AgentFolder, *, is_new_token: bool) -> None:
    """The host that wrote the archive may still be running, so this one cannot share its id."""
    with closing(State(folder.state_file)) as state:
        queue, ledger = EventQueue(state, Clock()), Ledger(state, Clock())
        with state.transaction(durable=True):
            for principal, _session in queue.lanes():
                queue.forget(principal)  # that host answers them, or already has
            state.execute("DELETE FROM store WHERE namespace IN ('host', 'active host')")
            if is_new_token:
                state.execute("DELETE FROM store WHERE namespace NOT GLOB 'portable:*'")
                state.execute("DELETE FROM event_keys")
                for record in ledger.transactions.between(0, 2**31):
                    ledger.transactions.remove(record.intent)
                ledger.forget_unknown_spending()
            else:
                remember_active(state, False, 0)
                remember_adopted(state, Keeper(folder, state, Clock()).last().settings)
    if is_new_token:
        for entry in folder.root.iterdir():
            if entry.name not in _KEPT_FOR_A_NEW_TOKEN:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _move_in(staging: Path, folder: AgentFolder, settings_file: str, text: str) -> None:
    staged = AgentFolder(staging / AGENT)
    staged.mark()
    write_atomically(staged.root / settings_file, text.encode(), durable=True)
    for part, place in ((AGENT, folder.root), (WORKSPACES, folder.workspaces)):
        if (staging / part).is_dir():
            make_private_folder(place.parent)
            (staging / part).rename(place)


async def _mint(
    blank: Config,
    operator: OperatorWallet | None,
    recovery_code: str | None,
    progress: Progress | None,
) -> Config:
    try:
        await create_agent(
            blank.name,
            resume=True,
            home=blank.home,
            operator=operator,
            recovery_code=recovery_code,
            progress=progress,
        )
    except PromusError:
        if not has_history(blank.folder):  # nothing was sent, so the same command can be repeated
            for folder in (blank.folder.root, blank.folder.workspaces):
                shutil.rmtree(folder, ignore_errors=True)
        raise
    return use_agent(blank.name, home=blank.home)
