"""The file system as a sandboxed program sees it, whichever program enforces that."""

import enum
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from promus_core import Config, ToolError
from promus_core.files import make_private_folder
from promus_core.home import devnet_folder
from promus_core.tools import PathGuard

ROOT = Path("/")

# Where other programs keep their sockets and temporary secrets.
_SHARED = ("/tmp", "/var/tmp", "/run", "/var/run", "/var/folders")
_NEEDED_WITHIN_SHARED = ("/run/current-system", "/run/media", "/etc/resolv.conf")
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
_SYSTEM = (
    *(
        f"{prefix}/{part}"
        for prefix in ("", "/usr", "/usr/local", sys.base_prefix)
        for part in _PARTS
    ),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/hosts", "/etc/resolv.conf"),
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust"),
    *("/etc/ca-certificates", "/etc/pki/tls/certs", "/nix/store"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
    *("/Library/Developer/CommandLineTools", "/var/db/dyld", "/var/select"),
)
_FILES_CHECKED_FOR_HARD_LINKS = 500


class Rule(enum.Enum):
    HIDE = enum.auto()
    READ = enum.auto()
    WRITE = enum.auto()


View: TypeAlias = dict[Path, Rule]
"""Real paths, outermost first. Each rule holds below its path, and that path cannot be moved."""


def operator_view(
    config: Config, guard: PathGuard, frozen: Iterable[Path], pinned: Iterable[Path]
) -> View:
    """All that the guard allows. In the workspace, `frozen` cannot change, nor `pinned` move."""
    places = guard.places
    if guard.is_inside(devnet := guard.resolve(devnet_folder(config.home))):
        make_private_folder(devnet)  # to be hidden before it holds a key
    view = {ROOT: Rule.READ}
    needed = _real_paths((Path.home(), *_NEEDED_WITHIN_SHARED, *places.read_only.existing))
    view |= {path: Rule.READ for path in needed if guard.can_see(path)}
    view |= dict.fromkeys(_real_paths(_SHARED), Rule.HIDE)
    view |= {root: _rule_of_root(guard, root) for root in guard.roots}
    view |= dict.fromkeys((*_hidden(guard), *_hard_links(guard), *_sockets()), Rule.HIDE)
    # Last, and only in place of WRITE: a repository's config may name any path, a secret too.
    frozen = (*frozen, *guard.import_path.existing, *places.read_only.existing)
    view |= {path: Rule.READ for path in frozen if rule_at(view, path) is Rule.WRITE}
    for link in map(Path, places.hidden.links | places.read_only.links | guard.import_path.links):
        if rule_at(view, link) is Rule.WRITE:
            raise ToolError(
                f"No command can run: it could redirect the link {link}, through which Promus "
                "reaches its keys or its code. Ask the operator to use the real path instead."
            )
    return _settle(view, pinned)


def guest_view(config: Config, guard: PathGuard) -> View:
    """The system's programs, and the guest's own folder."""
    operators = [str(Path.home()), ".", *map(os.path.expanduser, config.workspace)]
    view = dict.fromkeys((ROOT, *_real_paths(operators)), Rule.HIDE)
    view |= dict.fromkeys(_real_paths(_SYSTEM), Rule.READ)
    view |= dict.fromkeys(_hidden(guard), Rule.HIDE)
    return _settle(view | {guard.roots[0]: Rule.WRITE}, ())


def system_links() -> dict[str, str]:
    """Where the system's paths really lead, as `/bin` does to `/usr/bin`."""
    found = {path: os.path.realpath(path) for path in _SYSTEM if os.path.exists(path)}
    return {path: real for path, real in found.items() if path != real}


def rule_at(view: View, path: Path) -> Rule:
    return next(view[step] for step in (path, *path.parents) if step in view)


def _settle(view: View, pinned: Iterable[Path]) -> View:
    """Drop the rules that change nothing, and fix in place each folder above a protected path.

    Otherwise one command could rename such a folder, and the next would find it unprotected.
    """
    settled = {ROOT: view[ROOT]}
    for path in sorted(view.keys() - {ROOT}):
        if view[path] is not rule_at(settled, path.parent):
            settled[path] = view[path]
    folders = {step for path in settled for step in path.parents}
    folders |= {step for path in pinned for step in (path, *path.parents)}
    pins = {folder: Rule.WRITE for folder in folders if rule_at(settled, folder) is Rule.WRITE}
    return dict(sorted((settled | pins).items()))


def _rule_of_root(guard: PathGuard, root: Path) -> Rule:
    try:
        guard.check(root, write=True)
    except ToolError:
        return Rule.READ if guard.can_see(root) else Rule.HIDE
    return Rule.WRITE


def _hidden(guard: PathGuard) -> list[Path]:
    # Each enforcer deals with these itself.
    return [
        path
        for path in guard.places.hidden.existing
        if path.parts[1:2] not in [("proc",), ("dev",)]
    ]


def _hard_links(guard: PathGuard) -> Iterator[Path]:
    """Second names of secrets in the workspace. No tool can make one, but the operator can."""
    secrets = guard.places.hard_linked_secrets(files_per_place=_FILES_CHECKED_FOR_HARD_LINKS)
    failures: list[OSError] = []
    for root in guard.roots if secrets else ():
        for folder, _, names in os.walk(root, onerror=failures.append):
            for name in names:
                try:
                    info = os.lstat(os.path.join(folder, name))
                except OSError as error:
                    failures.append(error)
                else:
                    if (info.st_dev, info.st_ino) in secrets:
                        yield Path(folder, name)
    # A command could unlock what we cannot look into.
    barred = (error.filename for error in failures if isinstance(error, PermissionError))
    yield from (guard.locked_folder(path) or Path(path) for path in barred)


def _sockets() -> list[Path]:
    """A read-only mount does not stop a connection, so every socket that Linux lists is hidden."""
    try:
        rows = Path("/proc/net/unix").read_bytes().splitlines()
    except OSError:
        return []
    names = {os.fsdecode(b"".join(row.split(maxsplit=7)[7:])) for row in rows}
    return _real_paths(name for name in names if name.startswith("/"))


def _real_paths(paths: Iterable[str | Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths if os.path.exists(path)]
