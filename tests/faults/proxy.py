"""Stands between the site and all its clients. It sees each phase begin, and mislays replies.

The app's hooks call it too, at ``/hook/PHASE``. Each agent has an address of its own under
``/as/NAME/``.
"""

import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from batchyard import wire
from tests.faults.plan import KINDS, MISHAPS, VICTIMS

LONGEST_DELAY_SECONDS = 8
"""Longer than the hosts' lease."""
HOOK_SECONDS = 0.1
SYNC = "/dispatch/v1/sync/"
ROUTES = {
    "upload": r"(POST|PATCH) /api/v1/uploads/",
    "preparation": r"POST /api/v1/batches/$",
    "dispatch": r"GET /dispatch/v1/attempts/.+/inputs/",
    "reporting": r"PUT /dispatch/v1/attempts/.+/outputs/",
    "packaging": r"POST /api/v1/batches/\d+/packages/|GET /api/v1/batches/\d+/packages/\d+\.zip",
}
IN_HOOKS = ("preparation", "packaging")


class Reply(NamedTuple):
    status: int
    headers: list
    body: bytes


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, site_url, ambush):
        super().__init__(("127.0.0.1", 0), Relay)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = urlsplit(site_url).netloc
        self.ambush = ambush
        self.acknowledged = set()
        """The attempts of which the site has said that it has the result."""
        self.server_errors = Counter()
        self.seconds = {}
        """For each phase, how long its last request took."""
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, HTTPException):  # Either side was killed, and the other is cut off.
            super().handle()

    def relay(self):
        length = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(length)
        if len(self.body) < length:
            raise ConnectionResetError
        self.agent, self.route = re.fullmatch(r"(?:/as/([\w-]+))?(.*)", self.path).groups()
        if self.route.startswith("/hook/"):
            self._in_hook(self.route.removeprefix("/hook/"))
        else:
            self._pass_on()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *args):
        pass

    def _in_hook(self, phase):
        self.server.ambush.spring(phase, VICTIMS, HOOK_SECONDS)
        self._send(Reply(200, [("Content-Length", "0")], b""))

    def _pass_on(self):
        sync = self.route == SYNC and msgspec.json.decode(self.body, type=wire.SyncRequest)
        phase = "reporting" if sync and sync.reports else self._phase_of_route()
        fault = phase and self._spring(phase, self.server.seconds.get(phase, 0))
        began = time.monotonic()
        reply = self._twice(fault) if fault and fault.kind == "repeat" else self._ask()
        if not fault:
            self.server.seconds[phase] = time.monotonic() - began
        gives_work = sync and reply.status == 200 and self._overhear(sync, reply).work
        if gives_work and not fault:
            fault = self._spring("dispatch", 0)
            reply = self._ask() if fault and fault.kind == "repeat" else reply
        self._deliver(reply, fault)

    def _phase_of_route(self):
        request = f"{self.command} {self.route}"
        return next((phase for phase, route in ROUTES.items() if re.match(route, request)), None)

    def _spring(self, phase, moment):
        # A worker that is to die in these phases waits until it is in a hook.
        kinds = set(KINDS) - {"worker"} if phase in IN_HOOKS else KINDS
        return self.server.ambush.spring(phase, kinds, moment, self.agent)

    def _ask(self):
        with closing(HTTPConnection(self.server.upstream)) as site:
            site.request(self.command, self.route, self.body, dict(self.headers))
            response = site.getresponse()
            reply = Reply(response.status, response.getheaders(), response.read())
        if reply.status == 500:
            self.server.server_errors[f"{self.command} {self.route}"] += 1
        return reply

    def _twice(self, fault):
        """Send the request again, while the first is served or just after. Give the last reply."""
        with ThreadPoolExecutor(1) as other_thread:
            other_thread.submit(self._ask)
            time.sleep(2 * fault.luck * fault.moment)
            return self._ask()

    def _overhear(self, request, reply):
        answer = msgspec.json.decode(reply.body, type=wire.SyncReply)
        successes = {report.attempt for report in request.reports if report.exit_code == 0}
        self.server.acknowledged |= successes.intersection(answer.accepted)
        return answer

    def _deliver(self, reply, fault):
        if fault and fault.kind in MISHAPS:
            fault.struck.set()
        match fault and fault.kind:
            case "drop":
                if fault.luck < 0.5 and reply.body:
                    self._send(reply._replace(body=reply.body[: len(reply.body) // 2]))
                raise ConnectionResetError
            case "delay":
                time.sleep(fault.luck * LONGEST_DELAY_SECONDS)
            case kind if kind in VICTIMS:
                fault.struck.wait(5)  # So the phase is not over before the kill.
        self._send(reply)

    def _send(self, reply):
        self.send_response_only(reply.status)
        for name, value in reply.headers:
            if name.lower() not in ("connection", "transfer-encoding", "content-length"):
                self.send_header(name, value)
        self.send_header(
            "Content-Length", dict(reply.headers).get("Content-Length", len(reply.body))
        )
        self.end_headers()
        self.wfile.write(reply.body)
