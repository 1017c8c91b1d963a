"""The sandbox on macOS. In a profile, the last rule that matches decides."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import attrs

from promus_plugin_system.sandbox.process import Launch
from promus_plugin_system.sandbox.view import ROOT, Rule, View

# No service that starts programs, opens URLs, or holds the keychain or the clipboard is named.
_BASE = """\
(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal (target same-sandbox))
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow ipc-posix-sem)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper"))"""
_DEVICES = """\
(deny file-read* (subpath "/dev"))
(allow file-read* (literal "/") (literal "/dev") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read-metadata (vnode-type SYMLINK) (vnode-type DIRECTORY))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))"""
_NETWORK = """\
(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.trustd.agent"))"""
# Each operation is named, since a rule for one operation outranks any for a wildcard.
_WRITING = "file-write* file-write-unlink file-link"
_RULES = {
    Rule.HIDE: "(deny file-read* {writing} (subpath {path}))",
    Rule.READ: "(allow file-read* (subpath {path}))\n(deny {writing} (subpath {path}))",
    Rule.WRITE: "(allow file-read* {writing} (subpath {path}))\n"
    "(deny file-write-unlink (literal {path}))",
}


class Seatbelt:
    name = "sandbox-exec"
    advice = "start Promus outside any other sandbox"
    supervises = False

    def __init__(self, program: str) -> None:
        self._program = program

    def try_out(self) -> "subprocess.CompletedProcess[bytes]":
        options = _options({ROOT: Rule.READ, Path("/private/tmp"): Rule.WRITE}, network=True)
        command = [self._program, *options, "/usr/bin/true"]
        return subprocess.run(command, capture_output=True, env={}, timeout=30)

    @staticmethod
    def temporary_folder(scratch: Path) -> Path:
        return scratch

    def wrap(self, launch: Launch, view: View, scratch: Path, opened: ExitStack) -> Launch:
        options = _options(view | {scratch: Rule.WRITE}, network=launch.network)
        return attrs.evolve(launch, argv=[self._program, *options, "--", *launch.argv])


def _options(view: View, *, network: bool) -> list[str]:
    """Paths go in as parameters, so that no character in one can be read as a rule."""
    rules = [
        _RULES[rule].format(path=f'(param "PATH{number}")', writing=_WRITING)
        for number, rule in enumerate(view.values())
    ]
    profile = "\n".join([_BASE, *rules, _DEVICES, *[_NETWORK] * network])
    return ["-p", profile, *(f"-DPATH{number}={path}" for number, path in enumerate(view))]
