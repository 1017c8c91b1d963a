"""API keys in the OS keyring.

A file in the home lists their names, so that the keyring, which is slow to load and may ask for a
password, is opened only for a key that it holds.
"""

import os
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from promus_core.errors import ConfigError
from promus_core.files import write_atomically

HUB_TOKEN = "HF_TOKEN"


class NoKeyring(ConfigError):
    """This host has no keyring, or it is locked."""


@attrs.frozen
class Keyring:
    home: Path

    def names(self) -> list[str]:
        return self._index.read_text().split() if self._index.exists() else []

    def get(self, name: str) -> str | None:
        if name not in self.names():
            return None
        value: str | None = self._ask("get_password", name)
        return value

    def set(self, name: str, value: str) -> None:
        self._ask("set_password", name, value)
        if self._ask("get_password", name) != value:  # the null backend takes all and keeps nothing
            raise NoKeyring("The OS keyring did not keep the key.")
        self._list({*self.names(), name})

    def forget(self, name: str) -> None:
        if self.get(name) is not None:
            self._ask("delete_password", name)
        if name in self.names():
            self._list({*self.names()} - {name})

    @property
    def _index(self) -> Path:
        return self.home / "keys-in-keyring"

    def _list(self, names: Iterable[str]) -> None:
        write_atomically(self._index, "".join(f"{name}\n" for name in sorted(names)).encode())

    def _ask(self, action: str, name: str, *value: str) -> Any:
        try:
            return pkgutil.resolve_name(f"keyring:{action}")(f"promus:{self.home}", name, *value)
        except Exception as error:  # backends let their own libraries' errors through
            raise NoKeyring(
                f"Cannot open the OS keyring for {name} ({type(error).__name__}). "
                f"Unlock it, or use `promus keys set {name} --file`."
            ) from error


def find_key(home: Path, variable: str | None) -> str | None:
    """From the environment, else from the keyring."""
    return (
        (os.environ.get(variable, "").strip() or Keyring(home).get(variable)) if variable else None
    )
