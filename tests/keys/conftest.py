import pytest

from support.people import Person

NOTES = {"agent/persona.md": "You are dry and exact.", "user/prefs.md": "Tea, no sugar."}


@pytest.fixture
def owner(on_devnet, tmp_path):
    """The owner of devnet:1, which is synced."""
    person = Person(tmp_path / "owner")
    person.json("init")
    person.write(NOTES)
    person.json("sync")
    return person


@pytest.fixture
def buyer(tmp_path):
    return Person(tmp_path / "buyer")
