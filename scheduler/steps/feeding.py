"""Moving a step on: making its jobs from the results that have landed, and letting it go.

Results are read with no lock, since a success is final. Each portion is then stored in one
transaction with the step's place in the earlier batch's sequence, so a crash repeats nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from scheduler.batches import growing, lifecycle
from scheduler.batches.lifecycle import JobMove
from scheduler.batches.models import Batch, Job, JobState
from scheduler.batches.recipes import Entry
from scheduler.database.sets import CHUNK
from scheduler.database.writing import insert_all, save_all
from scheduler.dispatch.models import Output
from scheduler.errors import Conflict, Refusal
from scheduler.packages import results
from scheduler.reasons import Reason, because, refused
from scheduler.site import background
from scheduler.site.models import SiteSettings
from scheduler.steps import entries, standing
from scheduler.steps.kinds import StepKind
from scheduler.steps.models import UNFIT, Loan, Step
from scheduler.submitters import notices
from scheduler.submitters.models import Notice, Submitter


class _Overtaken(Exception):
    """The step has changed since it was read."""


def advance(batch: Batch, renew: Callable[[], None] = lambda: None) -> None:
    while step := Step.objects.due().filter(batch=batch).first():
        renew()
        with suppress(_Overtaken):
            if step.has_more:
                _take_portion(step)
            elif step.is_released:
                _release(step)
            else:
                _tell(step)


def proceed(batch: Batch, *, actor: Submitter) -> None:
    """Let a stalled step go on with what has succeeded. Later results are then not taken."""
    with lifecycle.changing(batch):
        step = Step.objects.waiting().with_earlier().filter(batch=batch).first()
        if step and step.lenient:
            return
        if not step or not standing.Standings().is_stalled(batch):
            raise Conflict("wrong_state", _("No earlier batch is holding this one up."))
        if not step.has_any_result:
            text = _(
                "There is no result to go on with. Cancel this batch, or mend the earlier one."
            )
            raise Conflict("wrong_state", text)
        Step.objects.filter(batch=batch).update(lenient=True)
        lifecycle.record(batch, because("step_proceeded"), actor=actor)
        background.schedule("feed_step", batch.pk)


@contextmanager
def _changing(step: Step) -> Iterator[Batch]:
    as_read = {name: getattr(step, name) for name in ("taken", "lenient", "told", "parted")}
    with lifecycle.changing(step.batch):
        if not Step.objects.waiting().filter(pk=step.pk, **as_read).exists():
            raise _Overtaken
        yield step.batch
        step.save()


def _take_portion(step: Step) -> None:
    assert step.source
    earlier, maker = step.source, _Maker(step, step.source)
    ended, has_more = results.feed(earlier, after=step.taken, size=CHUNK)
    files = results.delivered(succeeded := [job for job in ended if job.accepted_id])
    left = ((job, files.get(job.accepted_id or 0, [])) for job in succeeded)
    made = [maker.for_each(job, placed) for job, placed in left if maker.counts(job, placed)]
    # A retry takes failed jobs out of the sequence, which can leave a gap at its end.
    reached = [job.sequence or 0 for job in ended] + [earlier.sequence] * (not has_more)
    with _changing(step) as batch:
        _add(batch, made)
        step.taken = max(reached)


def _release(step: Step) -> None:
    gathers, earlier = step.batch.follows == StepKind.GATHER, step.source
    made = [_Maker(step, earlier).gathering()] if gathers and earlier else []
    with _changing(step) as batch:
        if gathers and not earlier:  # It was taken away just after the word to go on.
            step.lenient = False
            return
        _add(batch, made)
        batch.awaits = False
        if batch.follows == StepKind.AFTER:
            lifecycle.arrive(batch)
            lifecycle.offer_work(batch)
        else:
            batch.closed = True


def _tell(step: Step) -> None:
    """Once for each time that it gets stuck."""
    with _changing(step) as batch:
        step.told = not step.told
        if step.told and (reason := standing.setback(step)):
            lifecycle.record(batch, reason)
            about = {"batch": batch.pk, "name": batch.name, "reason": reason}
            notices.tell(batch.submitter_id, Notice.Code.STEP_STALLED, **about)


@dataclass
class _Made:
    entry: Entry
    lent: list[Output] = field(default_factory=list)
    fault: Reason | None = None


class _Maker:
    """Checks each job as a submission would. One that is refused is made all the same, to fail."""

    def __init__(self, step: Step, earlier: Batch) -> None:
        self._rules = growing.rules_for(step.batch)
        self._given, self._file_params = step.params, step.batch.version.definition.file_params
        self._earlier, self._recipe = earlier, earlier.plan.recipe
        self._max_log_bytes = SiteSettings.load().max_log_bytes

    def counts(self, job: Job, placed: list[results.Placed]) -> bool:
        """Most of a pipeline's stages only pass items on, and leave no result."""
        return not self._recipe.graph or bool(self._lent_by(job, placed))

    def for_each(self, job: Job, placed: list[results.Placed]) -> _Made:
        try:
            result, lent = self._result_of(job, placed)
            entry = entries.for_each(result, self._given, self._file_params)
            return _Made(self._rules.check(entry), lent)
        except Refusal as refusal:
            return self._unfit(job.name, refusal)

    def gathering(self) -> _Made:
        gathered, all_lent, files = [], [], 0
        try:
            for job, placed in results.with_files(self._succeeded()):
                if not self.counts(job, placed):
                    continue
                result, lent = self._result_of(job, placed)
                entries.check_gathered(self._earlier, files := files + len(result.files))
                gathered += [Entry(result.name, files=result.files)] if result.files else []
                all_lent += lent
            entry = entries.gathering(gathered, self._given, self._file_params)
            return _Made(self._rules.check(entry), all_lent)
        except Refusal as refusal:
            return self._unfit(entries.GATHERING_JOB, refusal)

    def _succeeded(self) -> QuerySet[Job]:
        return self._earlier.jobs.filter(state=JobState.SUCCEEDED).defer("files")

    def _lent_by(self, job: Job, placed: list[results.Placed]) -> list[Output]:
        recipe = entries.recipe_for(job.params, self._recipe)
        return entries.result_among([file.output for file in placed], recipe)

    def _result_of(self, job: Job, placed: list[results.Placed]) -> tuple[Entry, list[Output]]:
        lent = self._lent_by(job, placed)
        entries.check_whole(job.name, lent, self._max_log_bytes)
        params = self._recipe.params_of(job.params)
        return Entry(job.name, params, entries.as_files(lent, self._recipe)), lent

    def _unfit(self, name: str, refusal: Refusal) -> _Made:
        return _Made(Entry(name), fault=because(UNFIT, cause=refused(refusal)))


def _add(batch: Batch, made: list[_Made]) -> None:
    if not made:
        return
    if not (first := batch.total):
        lifecycle.arrive(batch)
        background.schedule("regulate")
    growing.add(batch, [each.entry for each in made])
    rows = batch.jobs.filter(index__gte=first).defer("files").order_by("index")
    loans, failed = [], []
    for job, each in zip(rows, made, strict=True):
        loans += [Loan(batch=batch, job=job, output=o, sha256=o.sha256) for o in each.lent]
        if each.fault:
            batch.unprepared -= job.needs_hook
            job.needs_hook = False
            lifecycle.move_job(job, JobMove.FAIL, each.fault)
            failed.append(job)
    insert_all(loans)
    save_all(failed, ["needs_hook", "state", "reason", "cause", "sequence"])
