"""A server on the loopback interface that gives scripted answers and can cut connections."""

import hashlib
import json
import threading
from base64 import b64encode
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

HANG_UP = object()
# What the server believes its own address to be, as it may behind a proxy.
INNER = "http://127.0.0.1:1/api/v1/"


@dataclass
class Request:
    method: str
    route: str
    query: dict
    headers: Message
    body: bytes

    def parts(self, name):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        return [
            part.get_payload(decode=True)
            for part in BytesParser().parsebytes(head + self.body).get_payload()
            if part.get_param("name", header="Content-Disposition") == name
        ]

    @property
    def batch(self):
        return json.loads(self.parts("batch")[0])


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:  # The client gave up.
            return
        route = url.path.removeprefix("/api/v1/")
        request = Request(self.command, route, dict(parse_qsl(url.query)), self.headers, body)
        reply = self.server.reply_to(request)
        if reply is HANG_UP:
            return
        status, content, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *args):
        pass


class Loopback(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self._scripts = {}
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def on(self, method, route, *replies):
        """Give these replies in turn, and the last one from then on."""
        self._scripts[method, route] = list(replies)

    def seen(self, method, route):
        return [r for r in self.requests if (r.method, r.route) == (method, route)]

    def reply_to(self, request):
        self.requests.append(request)
        script = self._scripts.get((request.method, request.route), [problem(404, "not_found")])
        reply = script.pop(0) if len(script) > 1 else script[0]
        return reply(request) if callable(reply) else reply


class Tus:
    """One upload at a time. ``cut_at`` keeps that many bytes and hangs up, once."""

    def __init__(self, server):
        self.stored, self.cut_at = None, None
        server.on("POST", "uploads/", self.create)
        server.on("HEAD", "uploads/u1/", self.head)
        server.on("PATCH", "uploads/u1/", self.patch)
        server.on("DELETE", "uploads/u1/", self.delete)

    def create(self, request):
        self.stored = b""
        return 201, b"", {"Location": INNER + "uploads/u1/"}

    def head(self, request):
        if self.stored is None:
            return 404, b"", {}
        return 200, b"", {"Upload-Offset": len(self.stored)}

    def patch(self, request):
        if int(request.headers["Upload-Offset"]) != len(self.stored):
            return problem(409, "wrong_offset")
        self.stored += request.body
        if self.cut_at is not None and len(self.stored) > self.cut_at:
            self.stored, self.cut_at = self.stored[: self.cut_at], None
            return HANG_UP
        return 204, b"", {"Upload-Offset": len(self.stored)}

    def delete(self, request):
        self.stored = None
        return 204, b"", {}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def problem(status, code, detail="Refused."):
    return status, {"status": status, "code": code, "detail": detail}, {}


def page(*results, next=None):
    return {"results": list(results), "next": next}


def a_preview(*missing, **fields):
    empty = {"jobs": 1, "commands": [], "charged_bytes": 0, "room_bytes": 1000, "warnings": []}
    return empty | {"missing": [sha256(content) for content in missing]} | fields


def a_batch(state="active", counts=(), **fields):
    jobs = dict.fromkeys(("waiting", "running", "succeeded", "failed", "held", "cancelled"), 0)
    jobs |= dict(counts)
    return {
        "id": 7,
        "name": "fits",
        "app": "script",
        "state": state,
        "reason": "",
        "reason_code": "",
        "progress": None,
        "prepared": None,
        "jobs": jobs | {"total": sum(jobs.values())},
        "created_at": "2026-03-01T12:00:00Z",
        "keep": False,
        "url": "http://127.0.0.1:1/batches/7/",
    } | fields


def a_job(name, state="succeeded", **fields):
    return {"name": name, "state": state, "params": {}, "reason": "", "files": []} | fields


def a_file(name, content, *, inline=True, **fields):
    return {
        "kind": "output",
        "name": name,
        "path": name,
        "size": len(content),
        "sha256": sha256(content),
        "executable": False,
        "url": INNER + "files/1",
        "content": b64encode(content).decode() if inline else None,
    } | fields
