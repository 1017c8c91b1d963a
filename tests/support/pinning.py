"""A Pinning Service API over a real Kubo, which fetches each block from the origins of its pin."""

import itertools
import json
import re
import threading
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlsplit

STATUSES = {"queued", "pinning", "pinned", "failed"}


class Refusal(Exception):
    pass


class PinningService:
    """While `is_stuck`, pins stay queued. Without `dials`, it is the origin that must connect."""

    token = "the-pinning-services-own-token"

    def __init__(self, node):
        self.node = node
        self.pins = {}
        self.tokens_seen = set()
        self.is_stuck = self.is_broke = False
        self.dials = True
        self._delegates = node.call("id")["Addresses"]

    def answer(self, method, target, headers, body):
        self.tokens_seen.add(headers.get("Authorization"))
        if headers.get("Authorization") != f"Bearer {self.token}":
            raise Refusal(401, "UNAUTHORIZED")
        url = urlsplit(target)
        match method, url.path.split("/")[1:]:
            case "GET", ["psa", "pins"]:
                return 200, self._list(parse_qs(url.query))
            case "POST", ["psa", "pins"]:
                _require(headers.get("Content-Type", "").startswith("application/json"))
                return 202, self._add(json.loads(body))
            case "GET", ["psa", "pins", request] if request in self.pins:
                return 200, self._advance(self.pins[request])
            case "DELETE", ["psa", "pins", request] if request in self.pins:
                gone = self.pins.pop(request)
                others = [each["pin"]["cid"] for each in self.pins.values()]
                if gone["status"] == "pinned" and gone["pin"]["cid"] not in others:
                    self.node.drop(gone["pin"]["cid"])
                return 202, None
        raise Refusal(404, "NOT_FOUND")

    def _add(self, pin):
        origins = pin.get("origins", [])
        _require(re.fullmatch("b[a-z2-7]{58}", pin.get("cid", "")))
        _require(len(pin.get("name", "")) <= 255 and len(set(origins)) == len(origins) <= 20)
        _require(all(origin.startswith("/ip4/127.0.0.1/") for origin in origins))
        if self.is_broke:
            raise Refusal(409, "INSUFFICIENT_FUNDS")
        status = {
            "requestid": str(uuid.uuid4()),
            "status": "queued",
            "created": datetime.now(UTC).isoformat(),
            "pin": pin,
            "delegates": self._delegates,
        }
        self.pins[status["requestid"]] = status
        return status

    def _list(self, query):
        cids, statuses = (
            list(itertools.chain(*(each.split(",") for each in query.get(key, []))))
            for key in ("cid", "status")
        )
        limit = int(query.get("limit", ["10"])[0])
        _require(len(set(cids)) == len(cids) <= 10 and set(statuses) <= STATUSES)
        _require(1 <= limit <= 1000)
        named = [each for each in self.pins.values() if not cids or each["pin"]["cid"] in cids]
        found = [e for e in map(self._advance, named) if e["status"] in (statuses or ["pinned"])]
        return {"count": len(found), "results": found[::-1][:limit]}

    def _advance(self, status):
        """One step for each look, so that no pin is done when it is first asked for."""
        if status["status"] == "queued" and not self.is_stuck:
            status["status"] = "pinning"
        elif status["status"] == "pinning":
            try:
                for origin in status["pin"].get("origins", []) if self.dials else ():
                    self.node.call("swarm/connect", origin)
                self.node.call("pin/add", status["pin"]["cid"], timeout="10s")
                status["status"] = "pinned"
            except HTTPError as error:
                status |= {"status": "failed", "info": {"status_details": error.read().decode()}}
        return status


def _require(condition):
    if not condition:
        raise Refusal(400, "BAD_REQUEST")


@contextmanager
def running_pinning_service(node):
    service, one_at_a_time = PinningService(node), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                with one_at_a_time:
                    status, value = service.answer(self.command, self.path, self.headers, body)
            except Refusal as refusal:
                status, value = refusal.args[0], {"error": {"reason": refusal.args[1]}}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b"" if value is None else json.dumps(value).encode())

        do_GET = do_POST = do_DELETE = serve

        def log_message(self, *_arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        service.url = f"http://127.0.0.1:{server.server_port}/psa"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield service
        finally:
            server.shutdown()
