"""gunicorn, on a socket that is already listening."""

import gc
import socket
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication

from portal.serving import linux
from portal.serving.supervisor import Service


def service(listener: socket.socket) -> Service:
    return Service("gunicorn", lambda: _Gunicorn(listener).run())


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._listener.fileno()}",
            "worker_class": "gthread",
            "workers": settings.WEB_WORKERS,
            "threads": settings.WEB_THREADS,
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


def _after_fork(arbiter: Any, worker: Any) -> None:
    linux.die_with(worker.ppid)
    # Dispatch makes thousands of objects that are gone when its request ends. Searching them,
    # and all of Django, for cycles would slow it for nothing.
    gc.freeze()
    gc.set_threshold(20_000)
