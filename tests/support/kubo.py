"""A real, offline Kubo node with its gateway, shared by the tests of one process."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import attrs
import pytest

from support.programs import free_port, program


@attrs.frozen
class Kubo:
    repo: Path
    api_url: str
    gateway_url: str

    def run(self, *arguments):
        """The output of an `ipfs` command against this node."""
        command = [program("ipfs"), "--repo-dir", self.repo, *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def block_files(self):
        return sorted((self.repo / "blocks").glob("*/*.data"))


@contextmanager
def running_kubo(repo):
    api, gateway = free_port(), free_port()
    node = Kubo(repo, f"http://127.0.0.1:{api}", f"http://127.0.0.1:{gateway}/ipfs")
    node.run("init", "--profile", "test", "--empty-repo")
    config = json.loads((repo / "config").read_text())
    config["Addresses"] |= {
        "API": f"/ip4/127.0.0.1/tcp/{api}",
        "Gateway": f"/ip4/127.0.0.1/tcp/{gateway}",
        "Swarm": [],
    }
    config["AutoConf"] = {"Enabled": False}
    (repo / "config").write_text(json.dumps(config))
    log = repo / "daemon.log"
    with log.open("wb") as output:
        daemon = subprocess.Popen(
            [program("ipfs"), "--repo-dir", repo, "daemon", "--offline"],
            env=os.environ | {"IPFS_TELEMETRY": "off"},
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        while "Daemon is ready" not in log.read_text():
            assert daemon.poll() is None, log.read_text()
            time.sleep(0.02)
        yield node
    finally:
        daemon.kill()
        daemon.wait()


@pytest.fixture(scope="session")
def kubo(tmp_path_factory):
    with running_kubo(tmp_path_factory.mktemp("kubo")) as node:
        yield node
