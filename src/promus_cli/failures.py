"""Turns an expected failure into one line and exit code 1."""

import click

from promus_cli.terminal import printable
from promus_core import PromusError


def report_if_expected(error: Exception) -> None:
    if isinstance(error, PromusError):
        raise click.ClickException(printable(" ".join(str(error).splitlines()))) from error
    if isinstance(error, ModuleNotFoundError) and _is_plugin(error.name):
        distribution = str(error.name).replace("_", "-")
        raise click.ClickException(f"This command needs {distribution}. Install it.") from error
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        place = f"{error.filename}: " if error.filename else ""
        raise click.ClickException(printable(f"{place}{error.strerror or error}.")) from error


def _is_plugin(module: str | None) -> bool:
    return module is not None and module.startswith("promus_plugin_") and "." not in module
