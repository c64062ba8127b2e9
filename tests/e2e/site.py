"""A whole site in real processes on loopback, for end-to-end tests and benchmarks.

    with Site(folder) as site:
        token = site.add_user("submitter", "--scripts")
        site.start_agent()
        site.cli("submit", "--wait", "--", "true", token=token)
        site.verify()

With ``DATABASE_URL`` and ``REDIS_URL`` set, each site has a database and Redis keys of its own.
"""

import os
import re
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import redis
import requests

import batchyard
from tests import blanks

SERVER = [sys.executable, "-m", "portal.manage"]
CLIENT = [sys.executable, "-m", "batchyard"]
PATIENCE = int(os.environ.get("TEST_PATIENCE", 90))
"""Seconds to wait for anything. A machine that is busy with other work may need more."""


def wait_for(condition, what="the condition", seconds=PATIENCE):
    """Return the first true value of ``condition()``."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return value


def alive(processes):
    """Those of the psutil processes that still run."""

    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(runs, processes))


class Process(subprocess.Popen):
    """A background process that writes to a log."""

    def __init__(self, command, log, env):
        self.log = log
        with log.open("w") as file:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            super().__init__(command, env=env, cwd=log.parent, **pipes)

    @property
    def output(self):
        return self.log.read_text()

    def expect(self, pattern):
        """Wait until the log matches, and return the match."""

        def found():
            ended = self.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, f"It ended without saying {pattern!r}:\n{self.output}"
            return match

        return wait_for(found, f"{pattern!r} in {self.log}")

    def descendants(self):
        return psutil.Process(self.pid).children(recursive=True)

    def kill_all(self):
        """``kill -9`` a server, and wait until its children have gone too."""
        children = self.descendants()
        self.kill()
        self.wait()
        wait_for(lambda: not alive(children), "the server's children to end")

    def stop(self):
        self.terminate()
        try:
            return self.wait(30)
        finally:
            self.kill()


class Site:
    """``env`` adds variables for every process. Leaving a ``with`` block calls `close`."""

    def __init__(self, folder, env=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = self.folder / "data"
        self.url = None
        self.server = None
        self.agents = []
        self.nodes = []
        self.passwords = {}
        self._name = f"batchyard_e2e_{uuid.uuid4().hex}"
        self._enrolment_tokens = {}
        self.env = self._environment() | (env or {})
        self._shared_database_url = self.env.get("DATABASE_URL")
        if self._shared_database_url:
            self._administer(f"CREATE DATABASE {self._name}")
            own = urlsplit(self._shared_database_url)._replace(path=f"/{self._name}")
            self.env["DATABASE_URL"] = own.geturl()

    def __enter__(self):
        try:
            return self.migrated().start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception):
        self.close()

    def migrated(self):
        """Give a site that has not been used its tables, sooner than its first command would."""
        if self.data.exists():
            return self
        if self._shared_database_url:
            template = blanks.postgresql_template(self._shared_database_url)
            self._administer(f"DROP DATABASE {self._name}")
            self._administer(f"CREATE DATABASE {self._name} TEMPLATE {template}")
        else:
            self.data.mkdir(mode=0o700)
            shutil.copy(blanks.sqlite_file(), self.data)
        return self

    def start(self, *flags, command="serve"):
        """Serve on a free port, or after a stop on the same one, and wait until it answers."""
        bind = urlsplit(self.url).netloc if self.url else "127.0.0.1:0"
        arguments = [*SERVER, command, "--bind", bind, *flags]
        self.server = Process(arguments, self.folder / "server.log", self.env)
        self.url = self.server.expect(r"serving at (http://\S+)/")[1]
        wait_for(lambda: requests.get(f"{self.url}/healthz", timeout=PATIENCE).ok, "/healthz")
        return self

    def stop(self):
        """Stop the server as an operator would. Agents keep running."""
        return self.server.stop()

    def kill(self):
        self.server.kill_all()

    def start_node(self, name, *flags, env=None):
        """Return, without waiting, one more ``serve``, with a data folder of its own."""
        env = self.env | {"BATCHYARD_DATA": str(self.folder / name)} | (env or {})
        self.nodes.append(
            node := Process([*SERVER, "serve", *flags], self.folder / f"{name}.log", env)
        )
        return node

    def close(self):
        """Stop the agents and the server, and drop what the site has in PostgreSQL and Redis."""
        for process in filter(None, [*self.agents, *self.nodes, self.server]):
            process.stop()
        if self._shared_database_url:
            self._administer(f"DROP DATABASE IF EXISTS {self._name} WITH (FORCE)")
        if url := self.env.get("REDIS_URL"):
            with suppress(redis.ConnectionError), redis.Redis.from_url(url) as broker:
                for key in broker.scan_iter(f"{self._name}:*"):
                    broker.delete(key)

    def manage(self, *args, check=True, env=None):
        """Run ``batchyard-server``, and return the `subprocess.CompletedProcess`."""
        return self.run([*SERVER, *args], check=check, env=env)

    def cli(self, *args, token, check=True, cwd=None, env=None):
        """Run ``batchyard``, and return the `subprocess.CompletedProcess`."""
        login = {"BATCHYARD_URL": self.url, "BATCHYARD_TOKEN": token}
        return self.run([*CLIENT, *args], check=check, cwd=cwd, env=login | (env or {}))

    def client(self, token):
        return batchyard.Client(self.url, token)

    def add_user(self, name, *flags):
        """Return the new account's API token. Its password is then ``passwords[name]``."""
        printed = self.manage("adduser", name, *flags).stdout
        self.passwords[name] = re.search(r"Password: (\S+)", printed)[1]
        return printed.splitlines()[-1]

    def start_agent(
        self, slots=2, *flags, name=None, pool="home", scripts=True, sandbox=False, prefix=()
    ):
        """Return an agent's `Process` once it has enrolled. The same name resumes the same host.

        ``prefix`` is a command that runs the agent, such as ``nsenter``.
        """
        if pool not in self._enrolment_tokens:
            self._enrolment_tokens[pool] = self.manage("addhost", "--pool", pool).stdout.split()[-1]
        name = name or f"host-{len(self.agents) + 1}"
        command = [*CLIENT, "agent", "--url", self.url, "--slots", str(slots), "--name", name]
        command += ["--work-dir", self.folder / name, *flags, *["--allow-scripts"] * scripts]
        # In a sandbox a job could not reach the test's own folder.
        command += [] if sandbox else ["--no-sandbox"]
        env = self.env | {"BATCHYARD_ENROLMENT_TOKEN": self._enrolment_tokens[pool]}
        self.agents.append(agent := Process([*prefix, *command], self.folder / f"{name}.log", env))
        agent.expect(r"Host \d+ of pool")
        return agent

    def verify(self):
        self.manage("verify", "--read-files")

    def run(self, command, *, check=True, cwd=None, env=None):
        """Run any command with the site's variables."""
        done = subprocess.run(
            list(map(str, command)),
            env=self.env | (env or {}),
            cwd=cwd or self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), f"{command} failed:\n{done.stdout}{done.stderr}"
        return done

    def _environment(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("BATCHYARD_")}
        # Installs that forbid bytecode would compile Django anew in every process.
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)
        inherited.pop("EMAIL_URL", None)
        return inherited | {
            "DJANGO_SETTINGS_MODULE": "portal.settings",
            "BATCHYARD_DATA": str(self.data),
            "BATCHYARD_RUNNERS": "plain,sandbox",
            "BATCHYARD_REDIS_PREFIX": f"{self._name}:",
            "XDG_CONFIG_HOME": str(self.folder / "config"),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
            "XDG_STATE_HOME": str(self.folder / "state"),
            # Jobs that call python3 get this one, and not a version manager's slow shim.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        }

    def _administer(self, statement):
        blanks.administer(self._shared_database_url, statement)
