"""A proxy on loopback that breaks off one upload halfway."""

import re
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit

_UPLOAD = re.compile(rb"<offset>(\d+)</offset>\s*<data>")


class FlakyLink(socketserver.ThreadingTCPServer):
    """``url`` leads to the site. ``offsets`` are where in its file each upload began."""

    daemon_threads = True

    def __init__(self, site_url, break_after):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.site = ("127.0.0.1", urlsplit(site_url).port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"
        self.break_after, self.offsets = break_after, []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.site) as site, suppress(OSError):
            threading.Thread(target=self._answer, args=[site], daemon=True).start()
            self._ask(site)
            site.shutdown(socket.SHUT_RDWR)

    def _ask(self, site):
        link, sent = self.server, 0
        while chunk := self.request.recv(65536):
            if upload := _UPLOAD.search(chunk):
                link.offsets.append(int(upload[1]))
            site.sendall(chunk)
            sent += len(chunk)
            if len(link.offsets) == 1 and sent > link.break_after:
                return

    def _answer(self, site):
        with suppress(OSError):
            while chunk := site.recv(65536):
                self.request.sendall(chunk)
            self.request.shutdown(socket.SHUT_RDWR)
