"""The rows that one transaction of dispatch works on: locked once, and written back as sets."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from django.db.models import prefetch_related_objects

from scheduler.allowances.metering import Meter
from scheduler.batches import lifecycle
from scheduler.batches.models import Batch, Job, JobState
from scheduler.database.instances import link
from scheduler.database.sets import chunked
from scheduler.database.writing import insert_all, save_all
from scheduler.dispatch import attempts, news, queries
from scheduler.dispatch.models import (
    WITH_OUTPUTS,
    Attempt,
    AttemptState,
    CheckpointFile,
    LivePiece,
    Output,
    OutputKind,
)
from scheduler.hosts.models import Host
from scheduler.reasons import Reason
from scheduler.regulation.models import Regulation
from scheduler.site import background
from scheduler.trust.records import Records

_JOB_FIELDS = ["state", "reason", "cause", "failures", "losses", "accepted", "sequence"]
_ATTEMPT_FIELDS = [
    "state",
    "reason",
    "exit_code",
    "elapsed_seconds",
    "load_seconds",
    "ended_at",
    "deadline",
    "progress",
    "peak_memory_bytes",
    "error_line",
    "has_live_log",
]
_BATCH_FIELDS = [
    *("state", "cursor", "running", "succeeded", "failed", "held", "sequence", "stored_record"),
    *("output_bytes", "log_bytes", "to_package", "started_at", "finished_at"),
    *("reason", "strikes", "unprepared"),
]


class Books:
    """For the attempts of one host. Deleted batches are left out, and so are their attempts."""

    def __init__(
        self, host: Host, batch_ids: Collection[int], regulation: Regulation, now: datetime
    ) -> None:
        self.host, self.regulation, self.now = host, regulation, now
        self._record_before = host.stored_record
        batches = queries.lock_batches(batch_ids) if batch_ids else []
        ledgers = queries.lock_ledgers({b.submitter_id for b in batches}) if batches else []
        self.batches = {batch.pk: batch for batch in batches}
        self.ledgers = {ledger.submitter_id: ledger for ledger in ledgers}
        for batch in batches:
            link(batch, "submitter", self.ledgers[batch.submitter_id].submitter)
        self.meter = Meter(now)
        self.records = Records(host, now)
        self.has_news = False
        self.to_check: set[int] = set()  # Batches that have new results for their hooks.
        self.to_split: set[int] = set()  # Batches that have jobs for that hook.
        self.failed: list[Attempt] = []
        self._attempts_of: dict[int, list[Attempt]] = defaultdict(list)
        self._changed: dict[int, Attempt] = {}
        self._new_outputs: list[Output] = []
        self._dropped_outputs: list[int] = []

    def load(self, job_ids: Collection[int]) -> dict[str, Attempt]:
        """All the attempts of these jobs by key, sharing one instance of each job and batch."""
        found, rivals, host_id = {}, [], self.host.pk
        for attempt in queries.attempts_of(job_ids) if job_ids else []:
            job = attempt.job
            if batch := self.batches.get(job.batch_id):
                link(job, "batch", batch)
                if attempt.host_id == host_id:
                    link(attempt, "host", self.host)
                elif attempt.state in (AttemptState.RUNNING, AttemptState.REPORTED):
                    rivals.append(attempt)
                self._attempts_of[job.id].append(attempt)
                found[attempt.key] = attempt
        prefetch_related_objects(rivals, "host")
        prefetch_related_objects([a.job for a in found.values() if a.job.cohort_id], "cohort")
        return found

    def load_plans(self, batch_ids: Collection[int]) -> None:
        """Read what describes these batches' jobs, since once the locks are gone, so may it be."""
        missing = [pk for pk in batch_ids if not Batch.plan.is_cached(self.batches[pk])]
        for plan in queries.plans_of(missing) if missing else []:
            link(self.batches[plan.pk], "plan", plan)
            link(self.batches[plan.pk], "version", plan.batch.version)

    def attempts_of(self, job: Job) -> list[Attempt]:
        return self._attempts_of[job.id]

    def live_attempts(self, job: Job) -> list[Attempt]:
        return [a for a in self._attempts_of[job.id] if a.state == AttemptState.RUNNING]

    def changed(self, attempt: Attempt) -> None:
        """Note that an attempt, and perhaps its job, are to be written."""
        self._changed[attempt.id] = attempt

    def move(self, attempt: Attempt, how: attempts.Move, reason: Reason | None = None) -> None:
        attempts.move(attempt, how, self.now, reason)
        self.changed(attempt)

    def add_output(self, attempt: Attempt, output: Output) -> None:
        output.attempt_id = attempt.id
        self._charge(attempt.job.batch, output.kind, output.size)
        self._new_outputs.append(output)

    def drop_output(self, attempt: Attempt, output: Output) -> None:
        self._charge(attempt.job.batch, output.kind, -output.size)
        self._dropped_outputs.append(output.pk)

    def add_checkpoint_files(self, batch: Batch, files: list[CheckpointFile]) -> None:
        """They count among the batch's outputs. Unlike those, they are written at once."""
        self._charge(batch, OutputKind.OUTPUT, sum(file.size for file in files))
        insert_all(files)

    def drop_checkpoint_files(self, batch: Batch, files: list[CheckpointFile]) -> None:
        self._charge(batch, OutputKind.OUTPUT, -sum(file.size for file in files))
        for chunk in chunked(file.pk for file in files):
            CheckpointFile.objects.filter(pk__in=chunk).delete()

    def _charge(self, batch: Batch, kind: str, size: int) -> None:
        """Results are kept even past the quota. A full quota only stops new jobs."""
        if kind == OutputKind.OUTPUT:
            batch.output_bytes += size
        else:
            batch.log_bytes += size
        self.ledgers[batch.submitter_id].stored_bytes += size

    def save_attempts(self) -> None:
        changed = self._changed.values()
        self._drop_live_logs_of_ended()
        jobs = {attempt.job_id: attempt.job for attempt in changed}.values()
        checked = any(batch.checked for batch in self.batches.values())
        if resumable := any(batch.resumable for batch in self.batches.values()):
            self._drop_checkpoints_of_ended()
        save_all(changed, _ATTEMPT_FIELDS + ["answer"] * checked + ["to_split"] * resumable)
        more = ["rejections", "lacking"] * checked + ["stored_checkpoint", "needs_hook"] * resumable
        save_all(jobs, _JOB_FIELDS + more)
        save_all({job.terms for job in jobs if job.cohort_id}, ["stored_record"])
        self._drop_outputs_of_ended()
        for chunk in chunked(self._dropped_outputs):
            Output.objects.filter(pk__in=chunk).delete()
        insert_all(self._new_outputs)
        self._changed, self._new_outputs, self._dropped_outputs = {}, [], []

    def _drop_live_logs_of_ended(self) -> None:
        with_logs = (attempt for attempt in self._changed.values() if attempt.has_live_log)
        if ended := [attempt for attempt in with_logs if attempt.state != AttemptState.RUNNING]:
            LivePiece.objects.filter(attempt__in=ended).delete()
            for attempt in ended:
                attempt.has_live_log = False

    def _drop_checkpoints_of_ended(self) -> None:
        """What an attempt sent for one that it never saved, and all that a finished job has.

        So too after an invalid result, which any host that went on from there might repeat.
        """
        ended = {pk: a for pk, a in self._changed.items() if a.state != AttemptState.RUNNING}
        jobs = {a.job_id: a.job for a in ended.values() if a.job.batch.resumable}
        done = {pk for pk, job in jobs.items() if job.state == JobState.SUCCEEDED}
        done |= jobs.keys() & {a.job_id for a in ended.values() if a.state == AttemptState.INVALID}
        unneeded = defaultdict(list)
        for file in CheckpointFile.objects.filter(job__in=jobs).only("job", "sender", "size"):
            if file.job_id in done or file.sender_id in ended:
                unneeded[jobs[file.job_id].batch].append(file)
        for batch, files in unneeded.items():
            self.drop_checkpoint_files(batch, files)
        for pk in done:
            jobs[pk].stored_checkpoint = None

    def _drop_outputs_of_ended(self) -> None:
        """Of an attempt that failed, or whose result is not needed, only the logs are kept."""
        ended = {pk: a for pk, a in self._changed.items() if a.state not in WITH_OUTPUTS}
        if not ended:
            return
        dropped = set(self._dropped_outputs)
        for output in queries.outputs_of(ended):
            if output.kind == OutputKind.OUTPUT and output.pk not in dropped:
                self.drop_output(ended[output.attempt_id], output)
        new, self._new_outputs = self._new_outputs, []
        for output in new:
            if output.kind == OutputKind.OUTPUT and output.attempt_id in ended:
                self._charge(ended[output.attempt_id].job.batch, output.kind, -output.size)
            else:
                self._new_outputs.append(output)

    def save(self) -> None:
        self.save_attempts()
        for batch in self.batches.values():
            lifecycle.settle(batch)
        save_all(self.batches.values(), _BATCH_FIELDS)
        save_all(self.ledgers.values(), ["stored_bytes", "clock", "fresh_work", "fresh_waste"])
        self.meter.save()
        if self.host.stored_record != self._record_before:
            save_all([self.host], ["stored_record"])
        self.records.save()
        for pk in self.to_check:
            background.schedule("check_results", pk)
        for pk in self.to_split:
            background.schedule("prepare_jobs", pk)
        if self.has_news:
            news.announce()
