"""gunicorn, on a socket that is already listening."""

import gc
import resource
import socket
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication
from gunicorn.workers.gthread import TConn, ThreadWorker

from portal.serving import linux
from portal.serving.peers import Peer, Seats
from portal.serving.supervisor import Service
from scheduler.http import turns

SLOW_SEATS = 200
"""Requests of one process that can be waiting for their clients."""
IDLE_CONNECTIONS = 1000
OPEN_FILES = 8192


def service(listener: socket.socket) -> Service:
    return Service("gunicorn", lambda: _Gunicorn(listener).run())


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        super().__init__()

    def load_config(self) -> None:
        # Each is made when it is first needed.
        threads = settings.WEB_THREADS + SLOW_SEATS + turns.IN_LINE
        options = {
            "bind": f"fd://{self._listener.fileno()}",
            "worker_class": _Worker,
            "workers": settings.WEB_WORKERS,
            "threads": threads,
            "worker_connections": threads + IDLE_CONNECTIONS,
            "sendfile": False,  # It would go around `Peer`.
            "preload_app": True,
            "post_fork": _after_fork,
            "keepalive": 75,  # Longer than a proxy keeps its side, and an idle one holds no thread.
            # Hosts' long polls would use up any grace. Whatever is cut is safe to send again.
            "graceful_timeout": 1,
            "limit_request_line": 8190,
            "control_socket_disable": True,
            "loglevel": "warning",
            "logger_class": "portal.logs.GunicornLog",
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        from portal.wsgi import application

        return application


class _Worker(ThreadWorker):  # type: ignore[misc]
    """gunicorn's threaded worker, which by itself would wait for a client for ever."""

    _seats = Seats(SLOW_SEATS)

    def handle(self, conn: TConn) -> bool:
        if not conn.initialized:
            conn.sock = Peer(conn.sock, self._seats, settings.STALL_SECONDS)
            conn.data_ready = True  # The first bytes are waited for like any others.
        try:
            keep_open = super().handle(conn)
            turns.end()
            if not keep_open:
                conn.sock.linger()  # Or gunicorn would, in the thread that accepts connections.
            return keep_open
        finally:
            conn.sock.end_request()


def _after_fork(arbiter: Any, worker: Any) -> None:
    linux.die_with(worker.ppid)
    _allow_open_files()
    gc.freeze()  # Searching all of Django for cycles would slow dispatch for nothing.


def _allow_open_files() -> None:
    """The usual limit is 1,024, which idle connections alone would reach."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < OPEN_FILES:
        wanted = OPEN_FILES if most == resource.RLIM_INFINITY else min(OPEN_FILES, most)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
