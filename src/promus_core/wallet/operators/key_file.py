"""Web3 Secret Storage files, as geth, `cast wallet` and most wallets write them."""

import asyncio
import getpass
import json
import os
import sys
from pathlib import Path
from typing import Any

from eth_account import Account

from promus_core.errors import ConfigError
from promus_core.wallet.keys import parse_key

_PASSWORD = "PROMUS_OPERATOR_PASSWORD"
_TRIES = 3
_MOST_BYTES = 64 * 1024
# Eight times geth's strongest scrypt setting, and as long a wait with PBKDF2.
_MOST_SCRYPT_WORK, _MOST_PBKDF2_ROUNDS = 2**24, 2**24


async def read_key_file(path: Path, password: str | None) -> bytes:
    """With no password given or in the environment, it asks at the terminal."""
    document = _load(path)
    password = os.environ.get(_PASSWORD) if password is None else password
    if password is not None:
        if key := await _decrypt(path, document, password):
            return key
        raise ConfigError(f"The password does not open {path}. Correct {_PASSWORD}.")
    if not (sys.stdin and sys.stdin.isatty()):
        raise ConfigError(f"There is no terminal to ask for {path}'s password. Set {_PASSWORD}.")
    for attempt in range(_TRIES):
        try:
            typed = getpass.getpass("Wrong. Try again: " if attempt else f"Password of {path}: ")
        except EOFError:
            break
        if key := await _decrypt(path, document, typed):
            return key
    raise ConfigError(f"No password opened {path}. Check that it is the operator's file.")


def _load(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES)
    except OSError as error:
        # Not named: what was put in a path's place may be a key.
        raise ConfigError(
            f"Cannot read the file in PROMUS_OPERATOR_KEYSTORE: {error.strerror}. Check the path."
        ) from None
    try:
        document = {name.lower(): value for name, value in json.loads(content).items()}
        cost = document["crypto"]["kdfparams"]
        is_slow = (
            cost["n"] * cost["r"] * cost["p"] > _MOST_SCRYPT_WORK
            if document["crypto"]["kdf"] == "scrypt"
            else cost["c"] > _MOST_PBKDF2_ROUNDS
        )
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise _not_a_key_file(path) from None
    if is_slow:
        raise ConfigError(f"{path} would take too long to open. Export it with usual settings.")
    return document


async def _decrypt(path: Path, document: dict[str, Any], password: str) -> bytes | None:
    try:
        key = await asyncio.to_thread(Account.decrypt, document, password)
    except Exception as error:  # the library has no error of its own for a malformed file
        if "MAC mismatch" in str(error):
            return None
        raise _not_a_key_file(path) from None
    return parse_key(bytes(key).hex(), str(path))


def _not_a_key_file(path: Path) -> ConfigError:
    return ConfigError(
        f"{path} is not a Web3 Secret Storage file of version 3. "
        "Export one from your wallet, or make one with `cast wallet import`."
    )
