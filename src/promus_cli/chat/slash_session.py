"""The slash commands that work on the session."""

import os
import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from promus_cli.chat.menu import Menu
from promus_cli.chat.text import counted
from promus_cli.exporting import save_transcript

if TYPE_CHECKING:
    from promus_cli.chat.controller import Chat

_WHAT_TO_REWIND = {
    "Conversation and files": (True, True),
    "Only the conversation": (True, False),
    "Only the files": (False, True),
}


async def new(chat: "Chat", _rest: str) -> None:
    """Start a new session."""
    chat.start_over()
    chat.view.note("A new session. /resume returns to the earlier one.")


async def resume(chat: "Chat", name: str) -> None:
    """Go on with an earlier session."""
    if not name:
        known = await chat.link.call(lambda agent: agent.sessions.list())
        if not (known := [one for one in known if one.messages and one.name != chat.session]):
            return chat.view.note("There is no other session.")
        known.sort(key=lambda one: one.unattended)
        labels = [
            f"{datetime.fromtimestamp(s.updated):%b %d %H:%M}  {s.title}  ({s.name})" for s in known
        ]
        if (chosen := await chat.screen.choose(Menu("Resume which session?", labels))) is None:
            return None
        name = known[chosen].name
    return await chat.resume(name)


async def compact(chat: "Chat", _rest: str) -> None:
    """Fold the session into a summary."""
    with chat.view.busy("Compacting"):
        folded = await chat.link.call(lambda agent: agent.compact(chat.session))
    after = await chat.link.call(lambda agent: agent.context_size(chat.session))
    done = (
        f"{counted(folded, 'message')} went into a summary. About {after.tokens:,} tokens remain."
    )
    chat.view.note(done if folded else "There is nothing to compact.")


async def rewind(chat: "Chat", _rest: str) -> None:
    """Take back turns and their file edits."""
    call, name = chat.link.call, chat.session
    if not (points := await call(lambda agent: agent.sessions.rewind_points(name))):
        return chat.view.note("There is nothing to rewind.")
    menu = Menu("Go back to before which message?", [point.text for point in points])
    if (chosen := await chat.screen.choose(menu)) is None:
        return None
    point, messages, files = points[chosen], True, False
    if edited := await call(lambda agent: agent.sessions.edited_files(name, point)):
        title = f"Edited since: {', '.join(file.name for file in edited[:5])}"
        title += f" and {len(edited) - 5} more. Rewind what?" if edited[5:] else ". Rewind what?"
        if (chosen := await chat.screen.choose(Menu(title, list(_WHAT_TO_REWIND)))) is None:
            return None
        messages, files = list(_WHAT_TO_REWIND.values())[chosen]
    done = await call(lambda a: a.sessions.rewind(name, point, messages=messages, files=files))
    for file in done.restored:
        chat.view.note(f"Put back {_short(chat, file)}")
    warnings = [f"Left {_short(chat, file)}: {why}" for file, why in done.skipped.items()]
    for warning in [*warnings, *(f"Not undone: {payment}" for payment in done.payments)]:
        chat.screen.write(chat.painter.words(warning, "yellow"))
    if messages:
        gone = counted(points.index(point) + 1, "turn")
        chat.view.note(f"Took back {gone}. What commands did, and saved notes, remain.")
        chat.screen.put_back(point.text)
    return None


async def export(chat: "Chat", path: str) -> None:
    """Save the session as markdown: /export [FILE]."""
    text = await chat.link.call(lambda agent: agent.sessions.export(chat.session))
    default = "promus-" + re.sub(r"\W", "-", chat.session)[:100] + ".md"
    file = Path(os.path.expanduser(path.strip("'\"") or default))
    save_transcript(file, text)
    chat.view.note(f"Saved {file}.")


async def context(chat: "Chat", _rest: str) -> None:
    """Show what fills the model's window."""
    size = await chat.link.call(lambda agent: agent.context_size(chat.session))
    history = max(size.tokens - size.system - size.tools, 0)
    rows = [
        ("Model", size.model),
        ("Used", f"{size.tokens:,} of {size.window:,} tokens ({size.tokens / size.window:.1%})"),
        ("Prompt", f"about {size.system:,}"),
        ("Tools", f"about {size.tools:,}"),
        ("History", f"about {history:,}, in {counted(size.messages, 'message')}"),
        ("Compacts", f"at {size.compacts_at:,}"),
    ]
    chat.screen.write(chat.painter.table(rows))


def _short(chat: "Chat", file: Path) -> Path:
    is_near = chat.folder is not None and file.is_relative_to(chat.folder)
    return file.relative_to(chat.folder or "") if is_near else file
