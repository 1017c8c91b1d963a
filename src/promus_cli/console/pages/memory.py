"""Notes, and their history."""

import asyncio

from aiohttp import web

from promus_cli.console.visit import PAGE_SIZE, Pages, Slice, Visit
from promus_core.history import memory_history, rollback_memory
from promus_core.note_editing import revision_of, save_edit

_VERSIONS_ON_A_PAGE = 5

pages = Pages()


@pages.get("memory")
async def browse(visit: Visit) -> web.Response:
    memory, query = visit.agent.memory, visit.field("q").strip()
    if query:
        hits = await asyncio.to_thread(memory.search, query, PAGE_SIZE)
        return visit.show("memory.html", hits=hits, notes=None)
    start = visit.number("start")
    page = await asyncio.to_thread(memory.page, visit.field("in"), start, PAGE_SIZE)
    return visit.show("memory.html", hits=None, notes=Slice(page.notes, start, page.total))


@pages.get("memory/problems")
async def problems(visit: Visit) -> web.Response:
    found = await asyncio.to_thread(visit.agent.memory.problems)
    return visit.show("parts/note_problems.html", problems=found)


@pages.get("memory/note")
async def note(visit: Visit) -> web.Response:
    memory, path, version = visit.agent.memory, visit.field("path"), visit.field("version")
    if not path:
        return visit.show("note.html", note=None, text="", revision="", versions=())
    found = await asyncio.to_thread(memory.read, path)
    text = await asyncio.to_thread(memory.read_version, version) if version else found.text
    versions = await asyncio.to_thread(memory.versions, found.path)
    revision = revision_of(found)
    return visit.show("note.html", note=found, text=text, revision=revision, versions=versions)


@pages.post("memory/note")
async def save(visit: Visit) -> web.Response:
    edit = (visit.field("path").strip(), visit.field("text"), visit.field("revision") or None)
    saved = await asyncio.to_thread(save_edit, visit.agent.memory, *edit)
    return visit.done(f"Saved {saved.path}.", visit.url("memory/note", path=saved.path))


@pages.post("memory/delete")
async def delete(visit: Visit) -> web.Response:
    await asyncio.to_thread(visit.agent.memory.delete, visit.field("path"))
    return visit.done(f"Deleted {visit.field('path')}.", visit.url("memory"))


@pages.get("memory/history")
async def history(visit: Visit) -> web.Response:
    return visit.show("history.html")


@pages.get("memory/versions")
async def versions(visit: Visit) -> web.Response:
    found = await memory_history(
        visit.agent.config,
        visit.field("path") or None,
        limit=_VERSIONS_ON_A_PAGE,
        before=visit.number("before") or None,
        diffs=True,
    )
    has_older = len(found) == _VERSIONS_ON_A_PAGE and found[-1].version > 1
    return visit.show("parts/versions.html", snapshots=found, has_older=has_older)


@pages.post("memory/rollback")
async def rollback(visit: Visit) -> web.Response:
    version, path = visit.number("version"), visit.field("path") or None
    result = await rollback_memory(visit.agent.config, version, path)
    if not result.tx:
        return visit.done(f"Nothing differs from version {version}.")
    message = (
        f"Rolled back, as version {result.version}. To undo it, roll back to {result.previous}."
    )
    conflicts = map(str, result.conflicts)
    return visit.done(" ".join([message, *conflicts]), visit.url("memory/history", path=path))
