"""Real Kubo nodes with their gateways, shared by the tests of one process."""

import base64
import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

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

    def call(self, command, *arguments, **options):
        """The same through the API, which is quicker. Raises `HTTPError` if it fails."""
        query = urlencode([*(("arg", each) for each in arguments), *options.items()])
        request = Request(f"{self.api_url}/api/v0/{command}?{query}", method="POST")
        with build_opener(ProxyHandler({})).open(request) as response:
            return json.loads(response.read() or "null")

    def pins(self):
        return set(self.call("pin/ls", type="recursive").get("Keys") or ())

    def drop(self, cid):
        self.call("pin/rm", cid)
        self.call("block/rm", cid)

    def file_of(self, digest):
        name = base64.b32encode(b"\x12\x20" + digest).decode().rstrip("=")
        return self.repo / "blocks" / name[-3:-1] / f"{name}.data"

    def block_files(self):
        return sorted((self.repo / "blocks").glob("*/*.data"))


@contextmanager
def running_kubo(repo, *, online=False):
    """An `online` node listens on loopback, and knows no peer until it is told of one."""
    api, gateway = free_port(), free_port()
    node = Kubo(repo, f"http://127.0.0.1:{api}", f"http://127.0.0.1:{gateway}/ipfs")
    node.run("init", "--profile", "test", "--empty-repo")
    config = json.loads((repo / "config").read_text())
    config["Addresses"] |= {
        "API": f"/ip4/127.0.0.1/tcp/{api}",
        "Gateway": f"/ip4/127.0.0.1/tcp/{gateway}",
        "Swarm": ["/ip4/127.0.0.1/tcp/0"] if online else [],
    }
    config["Routing"] = {"Type": "none"}
    config["AutoTLS"] = {"Enabled": False}
    config["Ipns"]["DelegatedPublishers"] = config["Bootstrap"] = []
    config["DNS"] = {"Resolvers": {}}
    config["AutoConf"] = {"Enabled": False}
    (repo / "config").write_text(json.dumps(config))
    log = repo / "daemon.log"
    with log.open("wb") as output:
        daemon = subprocess.Popen(
            [program("ipfs"), "--repo-dir", repo, "daemon", f"--offline={not online}"],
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
