import pytest


@pytest.fixture(autouse=True)
def quick_passphrases(monkeypatch):
    monkeypatch.setattr("promus_core.archive.sealing.COST", 4)
