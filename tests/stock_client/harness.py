"""A site, and stock BOINC clients that attach to it.

    client = project.start_client(project.account_key())
    wait_for(lambda: client.tasks(), "a job to arrive")

A client calls at most every 5 to 7 seconds, so put many cases in one run.
"""

import os
import signal
import socket
import subprocess
from contextlib import suppress

import psutil
from lxml import etree

from tests.e2e.site import Process, Site, wait_for
from tests.stock_client import namespace

CONFIG = """<cc_config>
<log_flags><unparsed_xml>1</unparsed_xml><sched_op_debug>1</sched_op_debug></log_flags>
<options>
<ncpus>{cpus}</ncpus>
<max_file_xfers>{cpus}</max_file_xfers>
<max_file_xfers_per_project>{cpus}</max_file_xfers_per_project>
<no_info_fetch>1</no_info_fetch>
<dont_contact_ref_site>1</dont_contact_ref_site>
</options>
</cc_config>
"""
ALWAYS_RUN = """<global_preferences>
<run_if_user_active>1</run_if_user_active>
<run_on_batteries>1</run_on_batteries>
<suspend_cpu_usage>0</suspend_cpu_usage>
</global_preferences>
"""
FLAGS = [
    *("--allow_multiple_clients", "--no_gpus", "--skip_cpu_benchmarks"),
    *("--sched_retry_delay_min", "1", "--sched_retry_delay_max", "2"),
    *("--pers_retry_delay_min", "1", "--pers_retry_delay_max", "2"),
]


class StockClient:
    """With no ``override``, the site's preferences rule."""

    def __init__(self, folder, url, cpus=4, override=ALWAYS_RUN):
        assert namespace.is_entered(), "The stock client must have no route beyond loopback."
        self.folder, self.url, self.process = folder, url, None
        folder.mkdir()
        (folder / "cc_config.xml").write_text(CONFIG.format(cpus=cpus))
        (folder / "gui_rpc_auth.cfg").write_text("tests")
        if override:
            (folder / "global_prefs_override.xml").write_text(override)

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        command = ["boinc", "--dir", self.folder, "--gui_rpc_port", str(self.port), *FLAGS]
        self.process = Process(command, self.folder / "client.log", {"PATH": "/usr/bin:/bin"})
        self.process.expect("Initialization completed")
        wait_for(lambda: not self._boinccmd("--get_cc_status").returncode, "the client to listen")
        return self

    @property
    def log(self):
        """The event log, since the last start."""
        return self.process.output

    def expect(self, pattern):
        return self.process.expect(pattern)

    def command(self, *arguments):
        """Run ``boinccmd``, and return what it prints."""
        done = self._boinccmd(*arguments)
        assert not done.returncode, done.stdout + done.stderr
        return done.stdout

    def attach(self, key):
        self.command("--project_attach", self.url, key)

    def update(self):
        """Press “Update”, which skips any back-off."""
        self.command("--project", self.url, "update")

    def tasks(self):
        """What ``--get_tasks`` says of each, by its name."""
        listed = self.command("--get_tasks").split("-----------\n")[1:]
        lines = ([line.strip().partition(": ") for line in task.splitlines()] for task in listed)
        tasks = ({name: value for name, _colon, value in task} for task in lines)
        return {task["name"]: task for task in tasks}

    def state(self):
        """All that it has understood of the site's replies."""
        return etree.parse(self.folder / "client_state.xml", etree.XMLParser(recover=True))

    def jobs(self):
        """The processes in its slots, orphans included, as psutil has them."""
        slots = str(self.folder / "slots")
        everyone = psutil.process_iter(["cwd", "cmdline", "status"])
        return [p for p in everyone if (p.info["cwd"] or "").startswith(slots)]

    def quit(self):
        self.command("--quit")
        self.process.wait(90)

    def kill(self):
        """As a power cut would: the client, and whatever its jobs left running."""
        self.process.kill()
        self.process.wait()
        for job in self.jobs():
            with suppress(ProcessLookupError):
                os.kill(job.pid, signal.SIGKILL)

    def _boinccmd(self, *arguments):
        command = ["boinccmd", "--host", f"127.0.0.1:{self.port}", "--passwd", "tests", *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace")


class Project(Site):
    """A `Site` that also starts stock clients, and kills them when it closes."""

    def __init__(self, folder, env=None):
        super().__init__(folder, env)
        self.stock_clients = []

    def account_key(self, pool="home"):
        return self.manage("addhost", "--pool", pool).stdout.split()[-1]

    def start_client(self, key=None, url=None, **settings):
        """Return a running `StockClient`, which has been told to attach if there is a ``key``."""
        url = url or f"{self.url}/"
        folder = self.folder / f"boinc-{len(self.stock_clients) + 1}"
        self.stock_clients.append(client := StockClient(folder, url, **settings))
        client.start()
        if key:
            client.attach(key)
        return client

    def add_app(self, name, manifest, files):
        """Install an app from the rest of its app.toml, and ``files``' text. All may be run."""
        folder = self.folder / "apps" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "app.toml").write_text(f'name = "{name}"\n{manifest}')
        for path, text in files.items():
            (folder / path).write_text(text)
            (folder / path).chmod(0o755)
        self.manage("addapp", folder)

    def close(self):
        for client in self.stock_clients:
            if client.process:
                client.kill()
        super().close()
