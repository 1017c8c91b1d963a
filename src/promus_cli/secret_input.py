"""Reads a secret without putting it on the command line, where any process could see it."""

import os

import click

from promus_cli.terminal import is_interactive, read_piped_text
from promus_core.redaction import declare_secret


def read_secret(what: str, variable: str, *, twice: bool = False) -> str:
    """From the environment, else from a hidden prompt, else from what was piped in."""
    declare_secret(variable)
    if secret := os.environ.get(variable, "").strip():
        return secret
    if is_interactive():
        typed = click.prompt(
            what.capitalize(), hide_input=True, confirmation_prompt=twice, err=True
        )
        return str(typed).strip()
    if not (secret := read_piped_text().strip()):
        raise click.UsageError(f"There is no terminal to ask for the {what}: set {variable}.")
    return secret


def read_passphrase(*, twice: bool = False) -> str:
    return read_secret("passphrase", "PROMUS_PASSPHRASE", twice=twice)
