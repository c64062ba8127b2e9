import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scheduler.site.models import SiteSettings

REPLIES = {
    "/down": b"HTTP/1.1 503 Down\r\n\r\n",
    "/moved": b"HTTP/1.1 307 Moved\r\nLocation: /elsewhere\r\n\r\n",
    "/hints": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\n\r\n",
    "/flood": b"x" * 100_000,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls.append((self.path, dict(self.headers), body))
        with suppress(OSError):
            while self.path == "/drip" and not self.server.stop_dripping.wait(0.01):
                self.wfile.write(b"H")
            self.wfile.write(REPLIES.get(self.path, b"HTTP/1.1 204 No Content\r\n\r\n"))


def allow(hosts):
    SiteSettings.objects.update_or_create(pk=1, defaults={"webhook_hosts": hosts})


@pytest.fixture
def receiver(site):
    """An endpoint on loopback, and the only one that webhooks may call."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.stop_dripping = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        allow(server.url.removeprefix("http://"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.stop_dripping.set()
        server.shutdown()
