"""Runs `promus` commands as a user would, in this process or in one of their own."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from click.testing import CliRunner

from promus_cli.app import promus as group

COMMAND = [sys.executable, "-m", "promus_cli"]


class Promus:
    """`promus("status")` gives the result of a command that must succeed, or exit with `code`."""

    def __call__(self, *arguments, input=None, code=0, env=None):
        def invoke():
            with mock.patch.dict(os.environ), mock.patch("gc.freeze"):
                return CliRunner().invoke(
                    group, list(map(str, arguments)), input=input, env=env, catch_exceptions=False
                )

        with ThreadPoolExecutor(1) as thread:  # so that async tests can call it too
            result = thread.submit(invoke).result()
        assert result.exit_code == code, result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def fails(self, *arguments, **options):
        """The one line with which a command fails."""
        result = self(*arguments, code=1, **options)
        [line] = result.stderr.splitlines()
        assert result.stdout == ""
        return line

    def spawn(self, *arguments, **options):
        return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **options)


@pytest.fixture
def promus(home):
    return Promus()
