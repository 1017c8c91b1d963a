import sys

import pytest

from support.computer import Computer, Model
from support.programs import program


@pytest.fixture(autouse=True)
def computer(tmp_path, monkeypatch):
    return Computer(tmp_path, monkeypatch)


@pytest.fixture
def project(computer):
    return computer.project


@pytest.fixture
def sandbox():
    return program("sandbox-exec" if sys.platform == "darwin" else "bwrap")


@pytest.fixture
async def model(computer):
    async with Model() as playing:
        yield playing
