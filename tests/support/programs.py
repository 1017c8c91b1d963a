"""Finds the outside programs that some tests need."""

import os
import shutil
import socket
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
TOOLS = REPOSITORY / ".tools"


def missing(what):
    """Skip the test, or fail it where skips are forbidden."""
    reason = f"{what} is not installed; run `make tools`"
    if os.environ.get("PROMUS_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    """The path of a program from `make tools` or from PATH."""
    return shutil.which(name, path=TOOLS / "bin") or shutil.which(name) or missing(name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
