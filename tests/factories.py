"""Making things through the same actions that the product uses."""

import hashlib
import textwrap
import uuid

from django.test import TestCase
from django.utils import timezone

from batchyard import wire
from scheduler.apps import installing
from scheduler.batches import submitting
from scheduler.dispatch import syncing, transfers
from scheduler.files.intake import Intake
from scheduler.hosts import enrolling
from scheduler.hosts.models import EnrolmentToken
from scheduler.site import sweeps
from scheduler.submitters import accounts

PASSWORD = "correct horse"


def make_submitter(name, **options):
    return accounts.create(name, PASSWORD, **{"scripts": True} | options)


def make_app(folder, toml, **files):
    """Install an app. ``hooks="…"`` becomes hooks.py, and any other keyword a file of that name."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "app.toml").write_text(textwrap.dedent(toml))
    for name, text in files.items():
        (folder / ("hooks.py" if name == "hooks" else name)).write_text(textwrap.dedent(text))
    return installing.install(folder).app


def sent(intake, value):
    """Stage each ``(name, bytes)`` in a submission, as a multipart request would."""
    match value:
        case (str(name), bytes(data)) if isinstance(value, tuple):
            return {"name": name, "sha256": intake.add([data]).sha256}
        case dict():
            return {key: sent(intake, inner) for key, inner in value.items()}
        case list():
            return [sent(intake, inner) for inner in value]
    return value


def make_batch(submitter, **keys):
    """Submit a batch, of ``true`` unless told otherwise. Files are ``(name, bytes)``."""
    keys = keys if "app" in keys else {"command": ["true"]} | keys
    with Intake(submitter) as intake:
        return submitting.submit(intake, sent(intake, keys))


def settle(*things):
    """Let the sweep run the background work that is due, then reload ``things``."""
    with TestCase.captureOnCommitCallbacks(execute=True):
        sweeps.sweep(timezone.now())
    for thing in things:
        thing.refresh_from_db()


def output_file(name, data, kind="output"):
    return wire.OutputFile(
        wire.FileKind(kind), name, hashlib.sha256(data).hexdigest(), len(data), data=data
    )


class FakeHost:
    """Speaks the hosts' protocol to the actions, and runs nothing."""

    def __init__(self, name="lab-1", pool="home", **machine):
        token = EnrolmentToken.matching(enrolling.issue_token(pool)).get()
        defaults = {"platform": "x86_64-pc-linux-gnu", "cpus": 8, "memory_bytes": 16 * 10**9}
        self.machine = wire.Machine(name=name, **defaults | {"allow_scripts": True} | machine)
        self.row, self.credential = enrolling.enrol(token, self.machine)
        self.held = {}

    def sync(self, reports=(), *, now=None, **room):
        reports = list(reports)
        for report in reports:
            self.held.pop(report.attempt, None)
        held = [wire.Held(key) for key in self.held]
        request = wire.SyncRequest(
            wire.VERSION, uuid.uuid4().hex, held=held, reports=reports, **room
        )
        reply = syncing.sync(self.row, request, now or timezone.now())
        self.held |= {assignment.attempt: assignment for assignment in reply.work}
        for key in reply.stop:
            del self.held[key]
        return reply

    def take(self, count=1, *, now=None):
        """Ask for up to ``count`` attempts of whatever size."""
        return self.sync(ahead=count, now=now).work

    def report(self, assignment, outputs=None, *, stdout=b"", stderr=b"", **fields):
        """The report of an attempt, a success unless told otherwise. Big files are sent now."""
        files = [output_file(name, data) for name, data in (outputs or {}).items()]
        logs = {"stdout": stdout, "stderr": stderr}
        files += [output_file("", data, kind) for kind, data in logs.items() if data]
        for file in (file for file in files if file.size >= wire.INLINE_BYTES):
            transfers.receive(self.row, assignment.attempt, file, [file.data])
            file.data = None
        defaults = {"outcome": wire.Outcome.EXITED, "exit_code": 0, "elapsed_seconds": 1.5}
        return wire.Report(assignment.attempt, files=files, **defaults | fields)

    def finish(self, assignment, outputs=None, *, now=None, **fields):
        return self.sync([self.report(assignment, outputs, **fields)], now=now)

    def run_all(self, result=lambda assignment: {}):
        """Work until nothing is left. ``result`` gives the keywords of `report` for an attempt."""
        done = []
        while work := self.take(wire.MAX_ATTEMPTS):
            self.sync(self.report(assignment, **result(assignment)) for assignment in work)
            done += work
        return done
