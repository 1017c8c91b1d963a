"""Downloads that can be resumed, and that get their real name only once they are checked."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias
from urllib.parse import urlsplit

import attrs
import httpx2

from promus_core.errors import ConfigError, StorageError
from promus_core.files import make_private_folder
from promus_core.locks import Locks
from promus_core.models.files import checked_gguf

Progress: TypeAlias = Callable[[str, int, int], None]

_ATTEMPTS_WITHOUT_PROGRESS = 3


@attrs.frozen
class RemoteFile:
    url: str
    path: Path
    """Its place on this machine."""
    size: int | None = None
    sha256: str | None = None


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


async def download(client: httpx2.AsyncClient, file: RemoteFile, progress: Progress) -> Path:
    make_private_folder(file.path.parent)
    part = file.path.with_name(f"{file.path.name}.part")
    version = file.path.with_name(f"{file.path.name}.version")
    async with Locks(file.path.parent).hold(f"{file.path.name}.lock"):
        if file.path.exists() and await _matches(file.path, file):
            return file.path
        try:
            await _fetch_whole(client, file, part, version, progress)
        except OSError as error:
            raise StorageError(f"Cannot write {part}: {error.strerror}. Free some room.") from error
        try:
            if not await _matches(part, file):
                raise StorageError(f"{file.path.name} does not match its checksum. Try again.")
            checked_gguf(part, shown_as=file.url)
            part.replace(file.path)
        finally:
            part.unlink(missing_ok=True)
            version.unlink(missing_ok=True)
    return file.path


def refusal(response: httpx2.Response, what: str) -> ConfigError | StorageError:
    if response.status_code in (401, 403):
        return ConfigError(
            f"{what} is private, gated or missing. Check the name; on Hugging Face, "
            "accept its terms and run `promus keys set HF_TOKEN`."
        )
    if response.status_code == 404:
        return ConfigError(f"There is no {what}. Check the name.")
    return StorageError(f"{response.url.host} answered {response.status_code}. Try again later.")


async def _fetch_whole(
    client: httpx2.AsyncClient, file: RemoteFile, part: Path, version: Path, progress: Progress
) -> None:
    part.touch()
    failures, furthest = 0, part.stat().st_size
    while True:
        try:
            return await _fetch_rest(client, file, part, version, progress)
        except httpx2.RequestError as error:
            failures = 1 if part.stat().st_size > furthest else failures + 1
            furthest = max(furthest, part.stat().st_size)
            if failures == _ATTEMPTS_WITHOUT_PROGRESS:
                raise StorageError(
                    f"The download from {urlsplit(file.url).hostname} broke off. "
                    "Run the command again, and it goes on from there."
                ) from error


async def _fetch_rest(
    client: httpx2.AsyncClient, file: RemoteFile, part: Path, version: Path, progress: Progress
) -> None:
    # Halves of two versions must not be joined: a checksum would show it, and If-Range prevents it.
    tag = version.read_text() if version.exists() and not file.sha256 else ""
    have = part.stat().st_size if tag or file.sha256 else 0
    if have == file.size:
        return
    headers = {"accept-encoding": "identity"}
    if have:
        headers |= {"range": f"bytes={have}-"} | ({"if-range": tag} if tag else {})
    async with client.stream("GET", file.url, headers=headers) as response:
        if have and response.status_code == httpx2.codes.RANGE_NOT_SATISFIABLE:
            os.truncate(part, 0)
            await _fetch_rest(client, file, part, version, progress)
            return
        if not response.is_success:
            raise refusal(response, file.url)
        if not response.headers.get("content-range", "").startswith(f"bytes {have}-"):
            have = 0
        os.truncate(part, have)
        version.write_text(_strong_tag(response))
        total = file.size or have + int(response.headers.get("content-length", 0))
        if (short := total - have - shutil.disk_usage(part).free) > 0:
            raise StorageError(f"{part.parent} needs {gigabytes(short)} more room. Free some.")
        with part.open("ab") as stream:
            async for chunk in response.aiter_bytes():
                have += stream.write(chunk)
                progress(file.path.name, have, max(total, have))
                if file.size and have > file.size:
                    break
            stream.flush()
            await asyncio.to_thread(os.fsync, stream.fileno())


def _strong_tag(response: httpx2.Response) -> str:
    tag = response.headers.get("etag", "")
    return tag if tag.startswith('"') else response.headers.get("last-modified", "")


async def _matches(path: Path, file: RemoteFile) -> bool:
    def digest() -> str:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    if file.size not in (None, path.stat().st_size):
        return False
    return file.sha256 is None or await asyncio.to_thread(digest) == file.sha256.lower()
