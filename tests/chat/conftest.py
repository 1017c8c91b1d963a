import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder
