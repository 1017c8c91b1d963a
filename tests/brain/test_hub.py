"""Local models from a loopback stand-in for Hugging Face, whose files are on a second server."""

import asyncio
import hashlib
import os
import shutil
import sys

import msgspec
import pytest
from aiohttp import web

from promus_core import Config
from promus_core.errors import ConfigError, StorageError
from promus_core.models import adopting, known_models, list_builds, recommend, server, stop_servers
from promus_core.models.hub import fetch_build
from support.openai_api import serving

GB = 10**9
WEIGHTS = b"GGUF" + bytes(range(256)) * 400
REPOSITORY = "acme/eye-GGUF"


class Hub:
    """`files` holds each one's content, or only its size. It lists two to a page."""

    def __init__(self):
        self.files = {"eye-Q4_K_M.gguf": WEIGHTS}
        self.token = None
        self.drops = []
        self.served = None
        self.downloads = []

    async def handle(self, request):
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return web.Response(status=401)
        if name := request.path.partition(f"/{REPOSITORY}/resolve/main/")[2]:
            return web.Response(status=302, headers={"location": f"{self.store}/{name}"})
        if request.path != f"/api/models/{REPOSITORY}/tree/main":
            return web.Response(status=404)
        start, names = int(request.query.get("cursor", 0)), list(self.files)
        more = {"link": f'<{request.url.update_query(cursor=start + 2)}>; rel="next"'}
        entries = [self._entry(name) for name in names[start : start + 2]]
        return web.json_response(entries, headers=more if names[start + 2 :] else {})

    async def serve_file(self, request):
        self.downloads.append(request.headers)
        data = self.served or self.files[request.path[1:]]
        headers = {"etag": f'"{hashlib.sha256(data).hexdigest()}"'}
        is_same = request.headers.get("if-range", headers["etag"]) == headers["etag"]
        start = (request.http_range.start or 0) if is_same else 0
        if start:
            headers["content-range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        response = web.StreamResponse(status=206 if start else 200, headers=headers)
        response.content_length = len(data) - start
        await response.prepare(request)
        end = start + self.drops.pop(0) if self.drops else len(data)
        await response.write(data[start:end])
        if end < len(data):
            request.transport.close()
        return response

    def _entry(self, name):
        data = self.files[name]
        size, data = (data, b"") if isinstance(data, int) else (len(data), data)
        lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": size, "pointerSize": 134}
        return {"type": "file", "path": name, "size": size, "oid": "0" * 40, "lfs": lfs}


@pytest.fixture
def hub(monkeypatch):
    hub = Hub()
    with serving(hub.handle) as hub.url, serving(hub.serve_file) as hub.store:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub


@pytest.fixture
def fetch(home):
    async def fetch(source=REPOSITORY):
        [build] = await list_builds(home, source)
        await fetch_build(home, build, lambda *_: None)
        return build.parts[0].path.read_bytes()

    return fetch


@pytest.fixture
def fake_server(tmp_path, monkeypatch):
    """A llama-server that takes any file."""
    program = tmp_path / "llama-server"
    program.write_text(f"""#!{sys.executable} -S
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])))
while True:
    with listener.accept()[0] as peer:
        peer.recv(9999)
        peer.sendall(b'HTTP/1.0 200 OK\\n\\n{{"default_generation_settings":{{"n_ctx":512}}}}')
""")
    program.chmod(0o700)
    monkeypatch.setenv("PROMUS_LLAMA_SERVER", str(program))


async def test_the_best_file_that_fits_is_recommended(hub, home):
    hub.files = {
        "README.md": 1,
        "eye-Q4_K_M.gguf": 5 * GB,
        "eye-Q2_K.gguf": 3 * GB,
        "eye-Q2_K_L.gguf": 4 * GB,
        "Q8_0/eye-Q8_0-00002-of-00002.gguf": 4 * GB,
        "Q8_0/eye-Q8_0-00001-of-00002.gguf": 5 * GB,
        "eye-BF16.gguf": 16 * GB,
        "mmproj-F32.gguf": 2 * GB,
        "mmproj-F16.gguf": GB,
        "imatrix.gguf": 1,
        "../../escape.gguf": 1,
    }
    builds = await list_builds(home, f"https://huggingface.co/{REPOSITORY}")
    assert [build.size // GB for build in builds] == [4, 5, 6, 10, 17]
    assert [recommend(builds, memory * GB).name for memory in (8, 16, 128)] == [
        "eye-Q2_K.gguf",
        "eye-Q4_K_M.gguf",
        "Q8_0/eye-Q8_0.gguf",
    ]
    assert "00001-of" in builds[3].parts[0].url
    with pytest.raises(ConfigError, match=r"No file fits .* 4\.0 GB.*Q2_K"):
        recommend(builds, 4 * GB)
    for source in (f"{REPOSITORY}:q2_k", f"{hub.url}/{REPOSITORY}/blob/main/eye-Q2_K.gguf?x=1"):
        assert [build.name for build in await list_builds(home, source)] == ["eye-Q2_K.gguf"]


def test_a_repository_is_downloaded_with_consent_and_served_with_its_projector(
    hub, promus, config, fake_server, monkeypatch
):
    monkeypatch.setattr(adopting, "machine_memory", lambda: 8 * GB)
    hub.files |= {"mmproj-F16.gguf": b"GGUF eyes", "eye-Q8_0.gguf": 10**6 * GB}
    verdicts = [each["verdict"] for each in promus.json("models", "files", REPOSITORY)]
    assert verdicts == ["recommended", "too large"]
    assert "--yes" in promus("models", "use", REPOSITORY, code=2).stderr
    assert hub.downloads == []
    promus("models", "use", REPOSITORY, "--yes")
    promus("models", "use", REPOSITORY)
    brain, [running] = Config.load().brain, server.running_servers(config.home)
    assert running.process.cmdline()[-2:] == ["--mmproj", brain.projector]
    assert [each.model for each in known_models(config) if each.provider == "local"] == [
        brain.model
    ]
    assert len(hub.downloads) == 2


def test_nothing_is_downloaded_for_a_missing_llama_server(hub, promus, config, tmp_path):
    nowhere = {"PROMUS_LLAMA_SERVER": str(tmp_path / "absent")}
    assert "Install llama.cpp" in promus.fails("models", "use", REPOSITORY, "-y", env=nowhere)
    assert hub.downloads == []


async def test_a_download_goes_on_where_it_broke_off(hub, fetch, home):
    hub.drops = [1000, 1000, 0, 0]
    with pytest.raises(StorageError, match="goes on from there"):
        await fetch()
    assert list(home.rglob("*.gguf")) == []
    assert await fetch() == WEIGHTS
    ranges = [headers.get("range") for headers in hub.downloads]
    assert ranges == [None, "bytes=1000-", *["bytes=2000-"] * 3]


@pytest.mark.parametrize("served", [WEIGHTS[:-1] + b"!", WEIGHTS[:-1], WEIGHTS + b"!"], ids=len)
async def test_a_file_that_is_not_the_listed_one_is_not_kept(hub, fetch, home, served):
    hub.served = served
    with pytest.raises(StorageError, match="checksum"):
        await fetch()
    assert list(home.rglob("*.gguf*")) == []


async def test_a_url_whose_file_changed_midway_starts_again(hub, fetch):
    url, hub.drops = f"{hub.store}/eye-Q4_K_M.gguf", [1000, 0, 0]
    with pytest.raises(StorageError):
        await fetch(url)
    hub.served = b"GGUF" + WEIGHTS
    assert await fetch(url) == hub.served
    with pytest.raises(StorageError, match="checksum"):
        await fetch(f"{url}#sha256={'0' * 64}")
    hub.served = b"<html>Please sign in"
    with pytest.raises(ConfigError, match="not a GGUF"):
        await fetch(f"{hub.store}/other.gguf")


async def test_a_download_needs_room(hub, fetch, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: shutil._ntuple_diskusage(9, 9, 0))
    with pytest.raises(StorageError, match="more room"):
        await fetch()


async def test_the_token_goes_to_the_hub_alone(hub, fetch, monkeypatch):
    hub.token = "hf_0123456789"
    with pytest.raises(ConfigError, match="keys set HF_TOKEN"):
        await fetch()
    monkeypatch.setenv("HF_TOKEN", hub.token)
    assert await fetch() == await fetch(f"{hub.store}/eye-Q4_K_M.gguf") == WEIGHTS
    assert ["authorization" in headers for headers in hub.downloads] == [False, False]


async def test_callers_share_a_server_and_a_dead_one_is_replaced(config, fake_server, tmp_path):
    (file := tmp_path / "tiny.gguf").write_bytes(WEIGHTS)
    settings = adopting.plan_model(config, str(file))
    starts = (server.start_server(config.home, settings) for _ in range(3))
    [first] = set(await asyncio.gather(*starts))
    assert stop_servers(config.home) == [first]
    assert (await server.start_server(config.home, settings)).pid != first.pid


def test_a_process_that_inherited_a_servers_id_is_left_alone(home):
    (folder := home / "models/.servers").mkdir(parents=True)
    record = server.LocalServer("tiny.gguf", os.getpid(), 0.0, 1, "key")
    (folder / "old.json").write_bytes(msgspec.json.encode(record))
    assert server.running_servers(home) == []
