"""The sandbox on Linux."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import attrs

from promus_core import ToolError
from promus_core.tools import PathGuard
from promus_plugin_system.sandbox.process import Launch
from promus_plugin_system.sandbox.view import ROOT, Rule, View, rule_at, system_links

_TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--as-pid-1")
_DEVICES = ("--dev", "/dev", "--proc", "/proc")
# The kernel reports the end of process 1 only when every process beside it is dead.
_INIT = ("/bin/sh", "-c", '"$@"; exit', "sandbox")


class Bubblewrap:
    name = "bwrap"
    advice = "install bubblewrap 0.10 or later, and allow unprivileged user namespaces"
    supervises = True

    def __init__(self, program: str) -> None:
        self._program = program

    def try_out(self) -> "subprocess.CompletedProcess[bytes]":
        with PathGuard.open_folder(ROOT) as root:
            mount = ("--ro-bind-fd", str(root), "/")
            command = [self._program, *_ISOLATION, *mount, *_DEVICES, *_INIT, "true"]
            return subprocess.run(command, capture_output=True, env={}, pass_fds=[root], timeout=30)

    @staticmethod
    def temporary_folder(scratch: Path) -> Path:
        return _TEMPORARY[0]

    def wrap(self, launch: Launch, view: View, scratch: Path, opened: ExitStack) -> Launch:
        """`opened` holds the descriptors that the result names."""
        mounts = _Mounts(opened)
        mounts.add_view(view, scratch)
        network = ["--share-net"] if launch.network else []
        options = [*_ISOLATION, *network, *mounts.options, "--chdir", str(launch.folder)]
        # Not as bwrap's own variables, where LD_PRELOAD would act outside the sandbox, nor on its
        # command line, which every user can read.
        options += [
            word for name, value in launch.env.items() for word in ("--setenv", name, value)
        ]
        if any("\0" in option for option in options):
            raise ToolError("A variable holds a NUL. Remove it.")
        listing = opened.enter_context(TemporaryFile())  # noqa: SIM115
        os.pwrite(listing.fileno(), os.fsencode("\0".join([*options, ""])), 0)
        return attrs.evolve(
            launch,
            argv=[self._program, "--args", str(listing.fileno()), "--", *_INIT, *launch.argv],
            env={},
            descriptors=[*launch.descriptors, *mounts.descriptors, listing.fileno()],
        )


class _Mounts:
    def __init__(self, opened: ExitStack) -> None:
        self.options: list[str] = []
        self.descriptors: list[int] = []
        self._opened = opened
        self._emptied: list[Path] = []

    def add_view(self, view: View, scratch: Path) -> None:
        confined = view[ROOT] is Rule.HIDE
        self.options += [] if confined else ["--ro-bind", "/", "/"]
        self._emptied += [ROOT] if confined else []
        self.options += _DEVICES
        temporary = [top for top in _TEMPORARY if confined or view.get(top) is Rule.HIDE]
        for top in temporary:
            self._bind("--bind-fd", scratch, top)
            # Mount points stay out of the scratch folder, where links could replace them.
            inside = (path.relative_to(top) for path in view if top in path.parents)
            for name in {path.parts[0] for path in inside}:
                if top / name not in view:
                    self._empty(top / name)
        for path, rule in view.items():
            if path != ROOT and path not in temporary:
                self._add(path, rule, within=rule_at(view, path.parent))
        for link, target in system_links().items() if confined else ():
            if rule_at(view, Path(link).parent) is Rule.HIDE:
                self.options += ["--symlink", target, link]
        for folder in self._emptied:
            self.options += ["--remount-ro", str(folder)]

    def _add(self, path: Path, rule: Rule, within: Rule) -> None:
        if rule is not Rule.HIDE:
            self._bind("--bind-fd" if rule is Rule.WRITE else "--ro-bind-fd", path, path)
        elif os.path.isdir(path):
            self._empty(path)
        elif within is Rule.WRITE:  # unreadable rather than empty, so that nobody commits it so
            self.options += ["--ro-bind", os.devnull, str(path)]
        else:  # empty rather than unreadable, which package managers take for a fault
            self.options += [
                "--ro-bind-data",
                self._pass(os.open(os.devnull, os.O_RDONLY)),
                str(path),
            ]

    def _empty(self, folder: Path) -> None:
        self.options += ["--tmpfs", str(folder)]
        self._emptied.append(folder)

    def _bind(self, option: str, source: Path, target: Path) -> None:
        """By descriptor, since a running command could turn `source` into a link to anywhere."""
        with PathGuard.open_folder(source.parent) as folder:
            flags = getattr(os, "O_PATH", 0) | os.O_NOFOLLOW
            descriptor = os.open(source.name, flags, dir_fd=folder)
        self.options += [option, self._pass(descriptor), str(target)]

    def _pass(self, descriptor: int) -> str:
        self._opened.callback(os.close, descriptor)
        self.descriptors.append(descriptor)
        return str(descriptor)
