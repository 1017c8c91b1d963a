"""Checks the activity log's hash chain, as it is anchored and as this host has it."""

import re
from contextlib import suppress

import attrs
import msgspec

from promus_core.identity.history.published import Published
from promus_core.snapshot import Entry, Tree, in_log, read_files, read_tree

_SEGMENT = re.compile(r"activity/([^/]+)/(\d{8})\.jsonl")


@attrs.frozen
class LogCheck:
    """The log is intact if there are no `problems`."""

    hosts: int
    segments: int
    problems: tuple[str, ...]


class _Header(msgspec.Struct):
    previous: str


async def check_log(published: Published, known: Tree | None = None) -> LogCheck:
    """Each segment must open with the digest of the one before, back to its host's first.

    This host's file must agree with the anchored one for as far as both go.
    """
    vault = published.vaults["user"]
    tree = await read_tree(vault, published.token.heads["user"], known)
    entries = [entry for entry in tree.entries() if in_log(entry.path)]
    segments = {entry.path: entry for entry in entries if _SEGMENT.fullmatch(entry.path)}
    problems = []

    def check(entry: Entry, content: bytes) -> None:
        folder, _, name = entry.path.rpartition("/")
        number = int(name[:8])
        before = segments.get(f"{folder}/{number - 1:08}.jsonl")
        if before is None and number > 1:
            problems.append(f"The segment before {entry.path} is missing.")
        elif content and _previous(content) != (before.digest.hex() if before else ""):
            problems.append(f"{entry.path} does not follow from the segment before it.")
        with suppress(OSError):  # a sync brings back what this host lacks
            here = (published.config.folder.root / entry.path).read_bytes()
            if not (here.startswith(content) or content.startswith(here)):
                problems.append(f"{entry.path} on this host differs from the anchored one.")

    await read_files(vault, segments.values(), check)
    problems += [
        f"{entry.path} holds entries that another text replaced."
        for entry in entries
        if ".conflict-" in entry.path
    ]
    hosts = {path.rpartition("/")[0] for path in segments}
    return LogCheck(len(hosts), len(segments), tuple(sorted(problems)))


def _previous(segment: bytes) -> str | None:
    try:
        return msgspec.json.decode(segment.partition(b"\n")[0], type=_Header).previous
    except (ValueError, RecursionError):
        return None
