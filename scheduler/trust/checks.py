"""Running ``validate`` and ``compare`` on the results that await them."""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from scheduler.apps.hooks import HookFailed, Hooks, Message
from scheduler.batches import false_starts, hook_files, jobs, lifecycle
from scheduler.batches.models import Batch
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, OutputKind
from scheduler.files import disk
from scheduler.packages import results
from scheduler.phrases import storable
from scheduler.reasons import because
from scheduler.regulation.models import Regulation
from scheduler.trust import tally, verdicts

TURN_SECONDS = 60
"""After this the worker is freed for other batches, and the sweep comes back to this one."""
MAX_MESSAGE = 500

Verdict = Callable[[Books, Attempt], None]


def check_results(batch: Batch, renew: Callable[[], None]) -> None:
    end = time.monotonic() + TURN_SECONDS
    due = Attempt.objects.awaiting_check().filter(job__batch=batch, job__batch__purge_at=None)
    due = due.select_related("job", "host").order_by("pk")
    with Hooks.of(batch.version, renew) as hooks:
        while time.monotonic() < end and (attempt := due.first()):
            with tempfile.TemporaryDirectory(dir=hooks.folder) as folder:
                check = _Check(batch, attempt, hooks, Path(folder), renew)
                check.apply(check.run())


class _Check:
    """One result's. Its batch has one such task at a time, so the job's answers stay as read."""

    def __init__(
        self, batch: Batch, attempt: Attempt, hooks: Hooks, folder: Path, renew: Callable[[], None]
    ) -> None:
        self.batch, self.attempt, self.definition = batch, attempt, batch.version.definition
        self._hooks, self._folder, self._renew = hooks, folder, renew
        self._rival: Attempt | None = None  # The result with which it is being compared.
        self._failure: HookFailed | None = None

    def run(self) -> Verdict:
        result = self._described(self.attempt)
        try:
            if "validate" in self.definition.hooks:
                answer = self._call("validate", result=result)
                if not answer["valid"]:
                    message = storable(answer["message"], MAX_MESSAGE)
                    code = "result_rejected" if message else "result_invalid"
                    return partial(verdicts.reject, reason=because(code, message=message))
            return partial(verdicts.count, answer=self._answer(result))
        except HookFailed as failure:
            self._failure = failure
            rival = self._rival.pk if self._rival else None
            return partial(verdicts.set_aside, reason=failure.reason, along_with=rival)

    def _answer(self, result: Message) -> str:
        if "compare" not in self.definition.hooks:
            return tally.digest(self.attempt.outputs.defer("data"), self.definition)
        alike = self.attempt.job.attempts.filter(host_class=self.attempt.host_class)
        for self._rival, *_ in tally.Tally(alike).groups:
            if self._call("compare", a=self._described(self._rival), b=result)["match"]:
                return self._rival.answer
        return str(self.attempt.pk)

    def _call(self, hook: str, **given: Message) -> Message:
        return self._hooks.call(hook, given, seconds=self.definition.job_hook_seconds)

    def _described(self, attempt: Attempt) -> Message:
        """With copies of its files, where the hook can read them."""
        job, recipe = self.attempt.job, self.batch.plan.recipe
        inputs = recipe.files_of(job.params, jobs.own_files(job))
        given = hook_files.arguments(self._hooks, self.batch, recipe.params_of(job.params), inputs)
        placed = results.files_of([attempt]).get(attempt.pk, [])
        files, stdout = {}, os.devnull
        for file in results.readable(f for f in placed if f.output.kind != OutputKind.STDERR):
            disk.require_room(file.output.size)
            copy = file.output.copy_to(self._folder / str(attempt.pk) / file.path, self._renew)
            if file.output.kind == OutputKind.STDOUT:
                stdout = str(copy)
            else:
                files[file.output.name] = str(copy)
        return {
            "name": job.name,
            "params": given["params"],
            "inputs": given["files"],
            "files": files,
            "stdout": stdout,
        }

    @transaction.atomic
    def apply(self, verdict: Verdict) -> None:
        """Unless the job has ended meanwhile."""
        books = Books(self.attempt.host, [self.batch.pk], Regulation.load(), timezone.now())
        attempt = books.load([self.attempt.job_id]).get(self.attempt.key)
        if not attempt or not attempt.awaits_check:
            return
        verdict(books, attempt)
        if self._failure:
            lifecycle.record_traceback(
                attempt.job.batch, self._failure.reason, self._failure.traceback
            )
        books.save_attempts()
        false_starts.after_attempts(books.failed)
        books.save()
