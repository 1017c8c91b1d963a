"""The SDK's functions that pages needed."""

import errno
from contextlib import closing
from decimal import Decimal
from unittest.mock import Mock

import pytest

from promus_core import Config, NoteError, StorageError
from promus_core.activity import ActivityLog
from promus_core.activity_pages import read_activity
from promus_core.clock import DAY
from promus_core.daily import by_day
from promus_core.ledger import Line
from promus_core.memory import Memory
from promus_core.note_editing import revision_of, save_edit
from promus_core.owners import owned_agents

PUBLIC = "---\nvisibility: public\n---\nOpen at nine.\n"


def test_pages_of_the_log_miss_and_repeat_nothing(clock):
    config, seen, before = Config(), [], ""
    with (
        closing(ActivityLog(config.folder.activity, "aa", clock)) as one,
        closing(ActivityLog(config.folder.activity, "bb", clock)) as two,
    ):
        for number in range(3000):  # over several segments, with many at the same time
            clock.advance(number % 100 == 0)
            event = "tool" if number % 3 else "gate"
            (one, two)[number % 2].record(event, number=number, tool='Say "é"')
        while before is not None:
            page = read_activity(config, event="gate", words='say "é"', before=before, limit=125)
            seen, before = seen + page.entries, page.older
            assert len(page.entries) == 125
            two.record("tool", number=-1)
    assert sorted(entry["number"] for entry in seen) == list(range(0, 3000, 3))
    assert seen == sorted(seen, key=lambda entry: -entry["at"])


def test_an_edit_replaces_the_whole_note_or_nothing():
    with Memory(Config()) as memory:
        revision = revision_of(save_edit(memory, "agent/hours.md", PUBLIC, None))
        with pytest.raises(NoteError, match="already exists"):
            save_edit(memory, "agent/HOURS.md", "Other.", None)
        with pytest.raises(NoteError):
            save_edit(memory, "agent/hours.md", "x" * 10**7, revision)
        assert memory.read("agent/hours.md").text == PUBLIC
        saved = save_edit(memory, "agent/hours.md", "Closed.\r\n", revision)
        assert (saved.text, saved.visibility) == ("Closed.\n", "private")


def test_an_edit_that_cannot_be_written_leaves_the_note(monkeypatch):
    with Memory(Config()) as memory:
        revision = revision_of(memory.save("agent/hours.md", PUBLIC))
        full = Mock(side_effect=OSError(errno.ENOSPC, "No space left on device"))
        monkeypatch.setattr("promus_core.memory.view.write_atomically", full)
        with pytest.raises(StorageError, match="No space"):
            save_edit(memory, "agent/hours.md", "Closed.", revision)
        assert memory.read("agent/hours.md").text == PUBLIC


def test_notes_come_a_page_at_a_time():
    with Memory(Config()) as memory:
        for path in ("user/b.md", "agent/c.md", "user/a.md"):
            memory.save(path, PUBLIC)
        page = memory.page(start=1, limit=1)
        assert (page.notes, page.total) == (memory.list()[1:2], 3)
        assert memory.page("user").notes == memory.list("user/")


def test_each_day_has_its_totals():
    whose = {"kind": "", "summary": "", "principal": "", "session": None, "plugin": None}
    times = (7 * DAY, 9 * DAY - 1, 9 * DAY, 10 * DAY - 1)
    lines = [Line(at=at, fee_wei=2, usd=Decimal("0.1"), **whose) for at in times]
    totals = by_day(lines, [(0, 1), (8 * DAY, 5), (11 * DAY, 7)], today=10, days=3)
    assert [(t.day.day, t.income_wei, t.gas_wei, str(t.model_usd)) for t in totals] == [
        (9, 5, 2, "0.1"),
        (10, 0, 4, "0.2"),
        (11, 7, 0, "0"),
    ]


async def test_a_wallets_tokens_come_a_page_at_a_time(world):
    config = Config.load("marina")
    found = await owned_agents(config, config.identity.operator.lower(), start=1, limit=5)
    assert (found.count, [each.name_here for each in found.agents]) == (2, ["scribe"])
