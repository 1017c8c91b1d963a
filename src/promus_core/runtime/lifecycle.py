"""Creating an agent, restoring one, and looking at any. Importing this loads web3."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import attrs
import tomlkit

from promus_core import identity as tokens
from promus_core.active_host import remember_active
from promus_core.chain import Ref, find_network
from promus_core.checkpoint import Keeper, News
from promus_core.clock import Clock
from promus_core.config import Config, Identity, list_agents, read_toml_text
from promus_core.config_file import edit_config
from promus_core.errors import ConfigError
from promus_core.files import make_private_folder, write_atomically
from promus_core.home import promus_home
from promus_core.identity import Inspection
from promus_core.locks import Locks
from promus_core.memory import Memory
from promus_core.naming import resolve_ref
from promus_core.plugins import Plugins, installed_plugins
from promus_core.runtime.takeover import Consent, Decide, split_settings, take_over_if_possible
from promus_core.snapshot import SLOTS, Progress
from promus_core.state import State
from promus_core.storage import backend_name
from promus_core.wallet import OperatorWallet

DEFAULT_NAME = "promus"
DEFAULT_PLUGINS = ("system", "onchain", "comms")
DRAFT = "init.toml"  # the settings of an agent whose creation has begun and not ended
_HEADER = "# This agent's settings; `promus status` shows all that are in force. Keep keys out.\n"


async def create_agent(
    name: str | None = None,
    *,
    network: str | None = None,
    identity: bool = True,
    plugins: Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    home: str | os.PathLike[str] | None = None,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
    progress: Progress | None = None,
) -> Config:
    """Make an agent and mint its token. A call that was cut short can be repeated.

    Args:
        network: Defaults to that of the interrupted attempt, or else to the devnet.
        identity: False gives an agent with no token, which lives on this host alone.
        plugins: Defaults to the bundled system, onchain and comms, where installed.
        settings: Further keys for `config.toml`, as plain data.
        resume: Only finish an earlier attempt, and accept an agent that is already whole.
        recovery_code: From `new_recovery_code`. It will unlock the agent as the wallet does.
    """
    name = name or os.environ.get("PROMUS_AGENT") or _name_to_create(home, resume)
    blank = Config(name=name, home=home, embedded=False)
    folder, draft = blank.folder, blank.folder.root / DRAFT
    if resume and not (draft.exists() or name in list_agents(home)):
        raise ConfigError(f"There is no unfinished agent {name!r}. Start one without resuming.")
    text = settings_text(blank, network, identity, plugins, settings or {})
    folder.claim()
    async with Locks(folder.locks).hold("init"):
        if folder.config_file.exists():
            if not (resume or draft.exists()):
                raise ConfigError(
                    f"The agent {name!r} already exists. Give a new one another name."
                )
            draft.unlink(missing_ok=True)
            return Config.load(name, home=home)
        if draft.exists() and identity and not (network or settings):
            text = read_toml_text(draft)
        elif folder.keys_file.exists() and not identity:
            raise ConfigError(f"{name!r} may already have a token. Finish it, or use another name.")
        config = blank.with_toml(text)
        write_atomically(draft, text.encode(), durable=True)
        with Memory(config) as memory:
            memory.write_starter(name)
        minted = None
        if config.network:
            with closing(State(folder.state_file)) as state:
                Keeper(folder, state, Clock()).write(News.DUE, settings=text)
            open_store = Plugins(config).open_store
            minted = await tokens.mint(
                config,
                open_store,
                operator=operator,
                recovery_code=recovery_code,
                progress=progress,
            )
        config = _save(config, text, minted)
        draft.unlink()
    return config


async def restore_agent(
    ref: str,
    *,
    name: str | None = None,
    source_url: str | None = None,
    discard_local: bool = False,
    plugins: Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    home: str | os.PathLike[str] | None = None,
    operator: OperatorWallet | None = None,
    recovery_code: str | None = None,
    consent: Decide | None = None,
    clock: Clock | None = None,
    progress: Progress | None = None,
) -> Config:
    """Bring an agent to this host with its operator's wallet, or refresh one that is here.

    Args:
        source_url: An IPFS gateway to read from before the configured store.
        discard_local: Drop this host's unsynced changes, which otherwise stop the restore.
        plugins: With `settings`, as for `create_agent`, if the agent is new to this host. They
            win over the checkpoint's.
        consent: A `Consent`, or an async function from a `Review` to one. By default the
            checkpoint is applied without trust, and the active host stays as it is.
        recovery_code: Unlocks the agent in place of the operator's wallet.
    """
    blank = Config(name=name or DEFAULT_NAME, home=home, embedded=False)
    known = blank.with_toml(tomlkit.dumps(settings or {}))
    wanted = await resolve_ref(ref, known)
    blank = blank.replace(name=name or name_to_restore(wanted, blank))
    if blank.name in list_agents(home):
        config, text = Config.load(blank.name, home=home), ""
    else:
        network = find_network(known, wanted.chain_id).name
        text = settings_text(blank, network, True, plugins, settings or {})
        config = blank.with_toml(text)
    restored = await tokens.restore(
        config,
        str(wanted),
        Plugins(config).open_store,
        source_url=source_url,
        discard_local=discard_local,
        operator=operator,
        recovery_code=recovery_code,
        progress=progress,
    )
    if text:
        with closing(State(config.folder.state_file)) as state:
            remember_active(state, False, 0)  # until the chain says otherwise
    config = _save(config, text, restored.identity)
    for slot in SLOTS:  # an empty one is not in the snapshot
        make_private_folder(config.folder.memory / slot)
    with Memory(config) as memory:
        await asyncio.to_thread(memory.refresh)
    given = {**(settings or {}), **({} if plugins is None else {"plugins": list(config.plugins)})}
    kept = split_settings(tomlkit.dumps(given)).keys() if text else ()
    consent = consent or Consent(take_over=False)
    return await take_over_if_possible(config, consent, clock=clock, is_new=bool(text), kept=kept)


async def inspect_agent(
    ref: str | None = None,
    *,
    config: Config | None = None,
    slot: str | None = None,
    raw: bool = False,
    source_url: str | None = None,
    operator: OperatorWallet | None = None,
) -> Inspection:
    """What is published for `ref`, or else for the config's agent. A `raw` view needs no key."""
    if ref:
        in_use = config or _config_in_use()
        wanted = await resolve_ref(ref, in_use)
        blank = Config(name=DEFAULT_NAME, embedded=False)
        config, ref = config or _local_agent(wanted, blank) or in_use, str(wanted)
    config = config or Config.load()
    open_store = Plugins(config).open_store
    return await tokens.inspect(
        config, ref, open_store, slot=slot, raw=raw, source_url=source_url, operator=operator
    )


def settings_text(
    blank: Config,
    network: str | None,
    identity: bool,
    plugins: Iterable[str] | None,
    settings: Mapping[str, Any],
) -> str:
    if plugins is None:
        installed = {plugin.name for plugin in installed_plugins() if plugin.bundled}
        plugins = [name for name in DEFAULT_PLUGINS if name in installed]
    chosen = {
        "plugins": list(plugins),
        "approvals": {"mode": "prompt"},
        "imports": {"claude_code": True},
        **settings,
    }
    if identity:
        config = blank.with_toml(tomlkit.dumps(chosen))
        config = config.replace(network=find_network(config, network).name)
        # Recorded, so that a later run without the variable does not turn to another store.
        storage = {"backend": backend_name(config), **chosen.get("storage", {})}
        chosen = {"network": config.network, **chosen, "storage": storage}
    elif network:
        raise ConfigError("An agent with no identity has no network. Leave one of the two out.")
    return _HEADER + tomlkit.dumps(chosen)


def _save(config: Config, first_text: str, identity: Identity | None) -> Config:
    tables = {"identity": attrs.asdict(identity)} if identity else {}
    return edit_config(config, lambda document: document.update(tables), first_text=first_text)


def _name_to_create(home: str | os.PathLike[str] | None, resume: bool) -> str:
    drafts = sorted(path.parent.name for path in promus_home(home).glob(f"agents/*/{DRAFT}"))
    candidates = (drafts or list_agents(home)) if resume else []
    if len(candidates) > 1:
        raise ConfigError(f"Name the agent to resume: {', '.join(candidates)}.")
    return candidates[0] if candidates else DEFAULT_NAME


def name_to_restore(ref: Ref, blank: Config) -> str:
    if here := _local_agent(ref, blank):
        return here.name
    folder = blank.folder
    is_free = not folder.root.exists() or (
        folder.is_ours and not (folder.config_file.exists() or (folder.root / DRAFT).exists())
    )
    return DEFAULT_NAME if is_free else f"{DEFAULT_NAME}-{ref.chain_id}-{ref.token}"


def _config_in_use() -> Config:
    """The agent in use, for its networks, or else a blank."""
    try:
        return Config.load()
    except ConfigError:
        return Config(name=DEFAULT_NAME, embedded=False)


def _local_agent(ref: Ref, blank: Config) -> Config | None:
    for name in list_agents(blank.home):
        try:
            config = Config.load(name, home=blank.home)
        except ConfigError:
            continue  # another agent's broken file is no reason to stop
        if config.identity and config.identity.ref.lower() == str(ref).lower():
            return config
    return None
