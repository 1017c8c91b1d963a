"""The tools that every agent has: its notes, its skills and its past conversations."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from promus_core.approvals import Effect
from promus_core.grants import grant_for
from promus_core.memory import Memory, Skills, View
from promus_core.tools import Access, ToolContext, ToolRegistry
from promus_core.turn.sessions import Sessions


def register_own_tools(tools: ToolRegistry) -> None:
    tools.add(save_note, name="memory.save", effect=Effect.WRITE, access=_note_change)
    tools.add(delete_note, name="memory.delete", effect=Effect.WRITE, access=_note_change)
    tools.add(read_note, name="memory.read", effect=Effect.READ)
    tools.add(search_notes, name="memory.search", effect=Effect.READ)
    tools.add(read_skill, name="skills.read", effect=Effect.READ)
    tools.add(search_sessions, name="sessions.search", effect=Effect.READ)


def save_note(ctx: ToolContext, path: str, content: str, description: str | None = None) -> str:
    """Save a markdown note, replacing any at that path, so read it first to add to it.

    Args:
        path: Like "user/prefs.md". Anything about the person you are talking to goes in user/.
            agent/ is for your own persona and know-how, and passes to your next owner.
        description: One line for the index.
    """
    return f"Saved {_notes(ctx).save(path, content, description).path}."


def delete_note(ctx: ToolContext, path: str) -> str:
    """Delete a note."""
    _notes(ctx).delete(path)
    return f"Deleted {path}."


def read_note(ctx: ToolContext, path: str) -> str:
    """Read a note."""
    return _notes(ctx).read(path).text


def search_notes(ctx: ToolContext, query: str) -> str:
    """Search your notes by keywords."""
    hits = _notes(ctx).search(query)
    return "\n".join(f"{hit.path}: {hit.snippet}" for hit in hits) or "No note matches."


def read_skill(ctx: ToolContext, name: str, file: str | None = None) -> str:
    """Load a skill's instructions before you do what it covers, or one of its files."""
    return ctx.require(Skills).read(ctx.principal, name, file)


def search_sessions(ctx: ToolContext, query: str) -> str:
    """Search your past conversations with this person by keywords."""
    lines = (
        f"{datetime.fromtimestamp(hit.at, UTC):%Y-%m-%d} {hit.role}: {hit.snippet}"
        for hit in ctx.require(Sessions).search(query, ctx.principal)
    )
    return "\n".join(lines) or "No conversation matches."


def _notes(ctx: ToolContext) -> View:
    quota = grant_for(ctx.config, ctx.principal).memory_bytes
    return ctx.require(Memory).view(ctx.principal, max_bytes=quota)


def _note_change(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    path, content = arguments["path"], arguments.get("content")
    if (reason := _notes(ctx).sensitivity(path, content)) is None:
        return Access(own=True)
    if content is None:
        return Access(ask=reason, summary=f"Delete {path}")
    description = f" ({arguments['description']})" if arguments["description"] else ""
    return Access(ask=reason, summary=f"Save {path}{description}:\n{content}")
