"""A PostgreSQL and a Redis of the run's own, on loopback, that can be killed and started again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import redis

from tests.e2e.site import alive, wait_for


def kill_family(pid):
    """SIGKILL a process and all below it. It is frozen first, so that it starts no other."""
    head = psutil.Process(pid)
    head.suspend()
    family = [*head.children(recursive=True), head]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: not alive(family), "the killed processes to end")


class Service:
    def __init__(self, log):
        self._log = log
        self._process = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="batchyard-faults-"))
        try:
            self.set_up()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait()
        shutil.rmtree(self.folder)

    def set_up(self):
        pass

    def start(self):
        self._process = self.launch(*self.command())
        wait_for(self._is_up, self.url)

    def kill(self):
        kill_family(self._process.pid)
        self._process.wait()

    def launch(self, *command, **options):
        with self._log.open("a") as log:
            arguments = list(map(str, command))
            return subprocess.Popen(arguments, stdout=log, stderr=log, cwd=self.folder, **options)

    def _is_up(self):
        assert self._process.poll() is None, f"It ended:\n{self._log.read_text()[-2000:]}"
        with suppress(psycopg.OperationalError, redis.ConnectionError):
            self.knock()
            return True


class PostgreSQL(Service):
    owner = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.

    @property
    def url(self):
        return f"postgres://batchyard@127.0.0.1:{self.port}/postgres"

    def set_up(self):
        if self.owner:
            shutil.chown(self.folder, self.owner)
        flags = "--auth trust --username batchyard --encoding UTF8 --no-locale --no-sync"
        assert not self.launch("initdb", "data", *flags.split()).wait(), self._log.read_text()

    def command(self):
        return ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]

    def launch(self, program, *arguments):
        # Debian keeps these programs off the PATH.
        found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        return super().launch(found[-1] if found else program, *arguments, user=self.owner)

    def knock(self):
        psycopg.connect(self.url).close()


class Redis(Service):
    """It saves nothing, so it comes back empty."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def knock(self):
        with redis.Redis.from_url(self.url) as client:
            client.ping()
