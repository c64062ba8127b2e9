"""Submitters, hosts and the clock act in any order, and every invariant holds after each step.

``STORIES=300 pytest --timeout 0`` on this file tries many more orders.
"""

import os
import sys
import uuid
from contextlib import ExitStack, suppress
from datetime import timedelta

import time_machine
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from batchyard import wire
from batchyard.wire import Outcome
from scheduler.batches import control, deleting
from scheduler.batches.models import Batch, BatchState, Job
from scheduler.dispatch import silence, syncing
from scheduler.errors import Refusal
from scheduler.packages import building
from scheduler.regulation import passes
from scheduler.site import invariants
from tests.batches.helpers import set_quota, used, zip_of
from tests.factories import FakeHost, make_app, make_batch, settle

STORIES = int(os.environ.get("STORIES", 4))
BIG = wire.INLINE_BYTES
ROOMY = 10**9
SUBMISSIONS = {
    "plain": {"array": "1-4", "outputs": ["out"]},
    "files": {"array": "1-2", "outputs": ["out"], "files": [("a", b"a"), ("b", b"b" * BIG)]},
    "archive": {"each": [("all.zip", zip_of({"a": b"a", "c": b"c"}))], "outputs": ["out"]},
    "trial": {"array": "1-5", "outputs": ["out"], "trial": 2},
    "quorum": {"app": "checked", "array": "1-2"},
}
ENDINGS = {
    "good": {},
    "wrong": {"outputs": {"out": b"wrong"}},
    "failed": {"exit_code": 1, "stderr": b"error\n"},
    "hopeless": {"outcome": Outcome.OUTPUT_TOO_LARGE},
    "interrupted": {"outcome": Outcome.INTERRUPTED, "exit_code": None},
    "returned": {"outcome": Outcome.RETURNED, "exit_code": None},
}
HOST = st.integers(0, 2)
PICK = st.integers(0, 7)


def right_output(job_name):
    """Every other one is too big to ride inside a report."""
    return job_name.encode() * (BIG if ord(job_name[0]) % 2 else 1)


class Yard(RuleBasedStateMachine):
    """A host's ``held`` is what it believes, which after a lost reply is not what the site does."""

    def __init__(self, submitter, hosts):
        super().__init__()
        self.submitter, self.hosts = submitter, hosts
        self.exits = ExitStack()
        self.exits.enter_context(transaction.atomic())
        self.exits.callback(transaction.set_rollback, True)
        self.clock = self.exits.enter_context(time_machine.travel(timezone.now(), tick=False))
        submitter.refresh_from_db()
        for host in hosts:
            host.held.clear()
        self.requests = []
        self.results = {}
        """Each job's accepted attempt, as it was first seen."""

    def teardown(self):
        with self.exits:
            if not sys.exception():
                self.run_to_the_end()

    def send(self, host, request, heard=True):
        host.row.refresh_from_db()
        reply = syncing.sync(host.row, request, timezone.now())
        if heard:
            host.held |= {work.attempt: work for work in reply.work}
            for key in [*reply.accepted, *reply.refused, *reply.stop]:
                host.held.pop(key, None)
        return reply

    def sync(self, host, reports=(), *, heard=True, ahead=0, progress=None):
        reported = {report.attempt for report in reports}
        held = [wire.Held(key, progress=progress) for key in host.held if key not in reported]
        request = wire.SyncRequest(
            wire.VERSION, uuid.uuid4().hex, ahead=ahead, held=held, reports=list(reports)
        )
        self.requests.append((host, request))
        return self.send(host, request, heard)

    def reports(self, host, works, ending):
        """Big files go ahead of their report. The site refuses those that it no longer wants."""
        reports = []
        for work in works:
            with suppress(Refusal):
                keys = {"outputs": {"out": right_output(work.job)}, "stdout": b"log\n"}
                reports.append(host.report(work, **keys | ENDINGS[ending]))
        return reports

    def holding(self, pick):
        """A host with work, if there is any, and that work."""
        busy = [host for host in self.hosts if host.held] or self.hosts
        host = busy[pick % len(busy)]
        return host, list(host.held.values())

    def on_a_batch(self, pick, action, *args, **options):
        if batches := list(Batch.objects.visible().order_by("pk")):
            with suppress(Refusal):
                action(batches[pick % len(batches)], *args, **options)

    @initialize(kinds=st.lists(st.sampled_from(list(SUBMISSIONS)), min_size=1, max_size=2))
    def begin_with_work_under_way(self, kinds):
        for kind in kinds:
            self.submit(kind)
        for host in self.hosts[:2]:
            self.sync(host, ahead=2)

    @rule(kind=st.sampled_from(list(SUBMISSIONS)))
    def submit(self, kind):
        try:
            make_batch(self.submitter, **SUBMISSIONS[kind])
        except Refusal as refusal:
            if refusal.code != "quota_exceeded":
                raise

    @rule(host=HOST, heard=st.booleans(), progress=st.sampled_from([None, 0.1, 0.9]))
    def ask(self, host, heard, progress):
        self.sync(self.hosts[host], heard=heard, ahead=3, progress=progress)

    @rule(pick=PICK, ending=st.sampled_from(list(ENDINGS)), heard=st.booleans())
    def report_one(self, pick, ending, heard):
        host, works = self.holding(pick)
        self.sync(host, self.reports(host, works[:1], ending), heard=heard, ahead=1)

    @rule(pick=PICK, ending=st.sampled_from(["good", "failed", "hopeless"]), heard=st.booleans())
    def report_all(self, pick, ending, heard):
        host, works = self.holding(pick)
        self.sync(host, self.reports(host, works, ending), heard=heard, ahead=2)

    @rule(pick=PICK)
    def upload_and_do_not_report(self, pick):
        self.reports(*self.holding(pick), "good")

    @rule(pick=PICK)
    def repeat_an_old_request(self, pick):
        self.send(*self.requests[-1 - pick % len(self.requests)], heard=False)

    @rule(pick=PICK)
    def forget_everything(self, pick):
        self.holding(pick)[0].held.clear()

    @rule(silent=st.sets(HOST), seconds=st.sampled_from([61, 7200]))
    def fall_silent(self, silent, seconds):
        self.clock.shift(timedelta(seconds=seconds))
        for number, host in enumerate(self.hosts):
            if number not in silent:
                self.sync(host)
        silence.give_up_on_silent_hosts(timezone.now())

    @rule(pick=PICK, action=st.sampled_from([control.pause, control.resume, control.cancel]))
    def steer(self, pick, action):
        self.on_a_batch(pick, action, actor=self.submitter)

    @rule(pick=PICK)
    def retry(self, pick):
        self.on_a_batch(pick, control.retry, actor=self.submitter)

    @rule(pick=PICK)
    def extend(self, pick):
        self.on_a_batch(pick, control.extend, timedelta(hours=1), actor=self.submitter)

    @rule(pick=PICK, action=st.sampled_from([building.request, building.build, deleting.delete]))
    def package_or_delete(self, pick, action):
        self.on_a_batch(pick, action)

    @rule(size=st.sampled_from([0, 2 * BIG, ROOMY]))
    def change_the_quota(self, size):
        set_quota(self.submitter, size)

    @rule()
    def regulate(self):
        passes.run(timezone.now())

    @rule()
    def sweep(self):
        settle()

    @invariant()
    def the_checker_finds_nothing(self):
        assert invariants.violations() == []

    @invariant()
    def a_result_is_final(self):
        jobs = Job.objects.filter(batch__purge_at=None).values_list("pk", "accepted")
        for job, accepted in jobs:
            if accepted or job in self.results:
                assert self.results.setdefault(job, accepted) == accepted

    def run_to_the_end(self):
        """Whatever has happened, sound hosts finish every batch, and deleting frees every byte."""
        set_quota(self.submitter, ROOMY)
        batches = Batch.objects.visible()
        unfinished = batches.filter(state__in=["preparing", "active", "paused"])
        for _ in range(12):
            if not unfinished.exists():
                break
            self.clock.shift(timedelta(days=1))
            settle()
            for batch in batches.filter(state=BatchState.PAUSED):
                control.resume(batch, actor=self.submitter)
            for host in self.hosts:
                self.sync(host, ahead=50)
                self.sync(host, self.reports(host, list(host.held.values()), "good"))
        assert not unfinished.exists()
        settle()
        assert invariants.violations(read_files=True) == []
        self.a_result_is_final()

        for batch in batches:
            deleting.delete(batch)
        assert used(self.submitter) == 0


def test_no_order_of_actions_breaks_an_invariant_or_strands_a_batch(submitter, tmp_path):
    make_app(tmp_path, 'name = "checked"\ncommand = ["true"]\noutputs = ["out"]\nquorum = 2')
    hosts = [FakeHost(f"lab-{number}") for number in range(3)]

    run_state_machine_as_test(
        lambda: Yard(submitter, hosts),
        settings=settings(
            max_examples=STORIES,
            stateful_step_count=25,
            derandomize=True,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
