"""Taking a session back to before one of its prompts."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

import attrs

from promus_core.ledger import Ledger
from promus_core.principals import Principal
from promus_core.turn.messages import Kind, Message, blocks_of
from promus_core.turn.session import Session

_PAYMENTS_STAND = "The conversation was rewound, but its payments stand. Do not repeat them."


@attrs.frozen
class RewindPoint:
    """A prompt that the session can go back to before. `position` names it."""

    position: int
    at: float
    text: str


@attrs.frozen
class Rewind:
    restored: list[Path] = attrs.field(factory=list)
    skipped: dict[Path, str] = attrs.field(factory=dict)
    """Why each of these files was left as it is."""
    payments: list[str] = attrs.field(factory=list)
    """What the removed turns paid, which nothing undoes. The model is told."""


class EditHistory(Protocol):
    """A plugin's service with these methods takes part in rewinding and deleting sessions."""

    def edited_files(self, principal: Principal, session: str, since: float) -> list[Path]: ...

    def undo_edits(
        self, principal: Principal, session: str, since: float
    ) -> Mapping[Path, str | None]:
        """Each file, with the reason if it was left as it is."""
        ...

    def drop_edits(self, principal: Principal, session: str) -> None: ...

    def text_replaced_by(self, principal: Principal, session: str, text: str) -> str:
        """What a file held before it was given `text`, or nothing."""
        ...


def rewind_messages(session: Session, position: int, ledger: Ledger) -> list[str]:
    """Return the payments of the turns that go. A model that forgot them would pay again."""
    payments = [
        f"{record.summary} ({record.outcome})"
        for call in _calls(session, position)
        for record in ledger.transactions.of_call(call)
        if not record.outcome.is_void
    ]
    session.rewind(position)
    if payments:
        session.append(Message.of_text(Kind.NOTE, "\n".join([_PAYMENTS_STAND, *payments])))
    return payments


def _calls(session: Session, position: int) -> Iterator[str]:
    # Withdrawn messages too: the note of an earlier rewind may be among those that go.
    for entry in session.entries(position, withdrawn_too=True):
        if entry.kind is Kind.CALLS:
            count = sum(block["type"] == "tool_use" for block in blocks_of(entry.body))
            yield from (session.call_key(number, entry.seq) for number in range(count))
