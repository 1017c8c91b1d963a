"""GGUF models from a Hugging Face repository or a URL, and which of them fits this machine."""

import hashlib
import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote, urlsplit

import attrs
import httpx2
import msgspec
import psutil

from promus_core.errors import ConfigError, StorageError
from promus_core.models.download import Progress, RemoteFile, download, gigabytes, refusal
from promus_core.models.files import PART, is_projector, models_folder
from promus_core.models.keys import HUB_TOKEN, find_key

_REPOSITORY = re.compile(
    r"(?P<name>\w[\w.-]*/\w[\w.-]*)(?::(?P<quantization>[\w.-]+)"
    r"|/(?:tree|blob|resolve)/(?P<revision>\w[\w.-]*)(?:/(?P<file>[^?#]*))?)?/?(?:[?#].*)?",
    re.ASCII,
)
_UNQUANTIZED = re.compile(r"\b(b?f16|fp16|f32)\b", re.IGNORECASE)
_NOT_A_MODEL = re.compile(r"imatrix(\.\w+)?\.gguf$|^mtp-", re.IGNORECASE)
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_USABLE_SHARE = 0.75  # the rest is for the system and the operator's other programs
_CONTEXT_SHARE, _CONTEXT_BYTES = 0.2, 1_000_000_000  # a rough allowance for the context's cache
_MAX_PAGES = 20


@attrs.frozen
class Build:
    """One quantization of a model: its file or parts, and its projector for images, if any."""

    name: str
    parts: tuple[RemoteFile, ...]
    projector: RemoteFile | None = None

    @property
    def files(self) -> tuple[RemoteFile, ...]:
        return (*self.parts, self.projector) if self.projector else self.parts

    @property
    def size(self) -> int:
        """Zero for a plain URL, where it is not known beforehand."""
        return sum(file.size or 0 for file in self.files)

    @property
    def memory_needed(self) -> int:
        return int(self.size * (1 + _CONTEXT_SHARE)) + _CONTEXT_BYTES

    def fits(self, memory: int) -> bool:
        return self.memory_needed <= memory * _USABLE_SHARE


def machine_memory() -> int:
    memory: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # it says "max" where there is no limit
        return min(memory, int(_CONTAINER_LIMIT.read_text()))
    return memory


def recommend(builds: list[Build], memory: int) -> Build:
    """The largest that fits. Unquantized ones come last: 8 bits are as good, and twice as fast."""
    if fitting := [build for build in builds if build.fits(memory)]:
        return max(fitting, key=lambda build: (not _UNQUANTIZED.search(build.name), build.size))
    least = min(builds, key=lambda build: build.size)
    raise ConfigError(
        f"No file fits this machine's {gigabytes(memory)} of memory: {least.name} needs about "
        f"{gigabytes(least.memory_needed)}. Choose a smaller model, or name a file with --file."
    )


async def list_builds(home: Path, source: str, *, file: str | None = None) -> list[Build]:
    """Smallest first. `source` is `OWNER/NAME`, with or without `:QUANTIZATION`, or a URL.

    A plain URL may end in `#sha256=HEX`. `file` keeps the builds whose name holds it.
    """
    place = source.strip()
    for prefix in (f"{_hub()}/", "https://huggingface.co/", "https://hf.co/", "hf.co/"):
        place = place.removeprefix(prefix)
    if place.startswith(("http://", "https://")):
        remote = at_url(home, place)
        return [Build(remote.path.name, (remote,))]
    if not (match := _REPOSITORY.fullmatch(place)):
        raise ConfigError(f"{source!r} is not a GGUF file, a URL or a repository like OWNER/NAME.")
    builds = _builds(await _list_files(home, match["name"], match["revision"] or "main"))
    if not builds:
        raise ConfigError(f"{match['name']} has no GGUF model. Look for one that ends in -GGUF.")
    wanted = PART.sub("", file or match["quantization"] or unquote(match["file"] or "")).lower()
    holding = [build for build in builds if wanted in build.name.lower()]
    exact = re.compile(rf"(^|[-./]){re.escape(wanted)}(\.gguf)?$", re.IGNORECASE)
    if not holding:
        raise ConfigError(f"No file there matches {wanted!r}. `promus models files` lists them.")
    return [build for build in holding if exact.search(build.name)] or holding


def at_url(home: Path, url: str) -> RemoteFile:
    address, _, fragment = url.partition("#")
    try:
        name = PurePosixPath(unquote(httpx2.URL(address).path)).name
    except httpx2.InvalidURL as error:
        raise ConfigError(f"{url!r} is not a URL. Check it.") from error
    if not (name.lower().endswith(".gguf") and name.isprintable()):
        raise ConfigError(f"{url} does not name a .gguf file. Give the file's own address.")
    if fragment and not re.fullmatch(r"sha256=[0-9a-fA-F]{64}", fragment):
        raise ConfigError("A checksum is written #sha256= and 64 hexadecimal digits.")
    folder = models_folder(home) / ".urls" / hashlib.sha256(address.encode()).hexdigest()[:12]
    return RemoteFile(address, folder / name, sha256=fragment.removeprefix("sha256=") or None)


async def fetch_build(home: Path, build: Build, progress: Progress) -> None:
    """Download whatever of it is not here yet."""
    async with _client(home) as client:
        for file in build.files:
            await download(client, file, progress)


class _Entry(msgspec.Struct):
    type: str
    path: str
    size: int = 0
    lfs: dict[str, str | int] | None = None


async def _list_files(home: Path, repository: str, revision: str) -> dict[str, RemoteFile]:
    url = f"{_hub()}/api/models/{repository}/tree/{revision}?recursive=true"
    entries: list[_Entry] = []
    try:
        async with _client(home) as client:
            for _ in range(_MAX_PAGES):
                if not (response := await client.get(url)).is_success:
                    raise refusal(response, repository)
                entries += msgspec.json.decode(response.content, type=list[_Entry])
                if not (url := response.links.get("next", {}).get("url", "")):
                    break
    except (httpx2.RequestError, msgspec.DecodeError) as error:
        raise StorageError(
            f"Cannot list {repository} at {_hub()}. Check the network and HF_ENDPOINT."
        ) from error
    return {
        entry.path: RemoteFile(
            f"{_hub()}/{repository}/resolve/{revision}/{quote(entry.path)}",
            models_folder(home) / repository / entry.path,
            entry.size,
            str(entry.lfs["oid"]) if entry.lfs else None,
        )
        for entry in entries
        if entry.type == "file" and entry.path.lower().endswith(".gguf") and _stays_in(entry.path)
    }


def _stays_in(path: str) -> bool:
    return path.isprintable() and not {"", ".."} & set(path.split("/"))


def _builds(files: dict[str, RemoteFile]) -> list[Build]:
    projectors = [file for file in files.values() if is_projector(file.path)]
    # Projectors suffer from quantizing, and gain nothing from 32 bits.
    projectors.sort(key=lambda file: (not re.search(r"\bf16\b", file.path.name, re.I), file.size))
    parts: dict[str, list[RemoteFile]] = defaultdict(list)
    for name, file in sorted(files.items()):
        if file not in projectors and not _NOT_A_MODEL.search(file.path.name):
            parts[PART.sub("", name)].append(file)
    projector = next(iter(projectors), None)
    builds = (Build(name, tuple(each), projector) for name, each in parts.items())
    return sorted(builds, key=lambda build: build.size)


def _client(home: Path) -> httpx2.AsyncClient:
    def sign(request: httpx2.Request) -> httpx2.Request:
        """Only the hub gets the token. The client drops it at a redirect to another host."""
        is_hub = urlsplit(str(request.url))[:2] == urlsplit(_hub())[:2]
        if is_hub and (token := find_key(home, HUB_TOKEN)):
            request.headers["authorization"] = f"Bearer {token}"
        return request

    return httpx2.AsyncClient(auth=sign, follow_redirects=True, timeout=60)


def _hub() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
