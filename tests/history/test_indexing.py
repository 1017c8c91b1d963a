"""After a restore or a rollback, many notes are indexed at once, and some are read ahead."""

from promus_core import Config
from promus_core.files import write_atomically
from promus_core.memory import Memory, catalog


def test_a_note_that_changes_after_it_was_read_ahead_is_read_again(monkeypatch):
    config = Config()
    config.folder.claim()
    for number in range(5):
        write_atomically(config.folder.memory / f"user/{number}.md", b"stale")
    confirmed, edited = catalog.Catalog._confirmed, []

    def edit_first(self, batch):
        edited.append(next(iter(batch)))
        write_atomically(config.folder.memory / edited[-1], b"fresh")
        return confirmed(self, batch)

    monkeypatch.setattr(catalog, "_BATCH_FILES", 2)
    monkeypatch.setattr(catalog.Catalog, "_confirmed", edit_first)
    monkeypatch.setattr(catalog.disk, "_TICK_NS", 0)
    with Memory(config) as memory:
        listed = {note.path: note.description for note in memory.list()}
    assert (len(listed), len(edited)) == (5, 2)
    assert {path for path in listed if listed[path] == "fresh"} == set(edited)
