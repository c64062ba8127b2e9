"""The part of a submission that names an earlier batch: checked, previewed, and stored."""

from collections.abc import Iterator, Mapping
from typing import Any

from scheduler.apps.definition import Definition
from scheduler.apps.params import Params, as_text
from scheduler.batches import jobs
from scheduler.batches.models import Batch
from scheduler.batches.recipes import Entry
from scheduler.batches.rules import Rules
from scheduler.batches.supply import Supply
from scheduler.errors import NotFound, Refusal, TooLarge
from scheduler.phrases import gettext as _
from scheduler.phrases import ngettext
from scheduler.site import background
from scheduler.steps import entries, foreseeing
from scheduler.steps.keys import LAST
from scheduler.steps.kinds import TAKING, StepKind
from scheduler.steps.models import Step
from scheduler.submitters.models import Submitter

MAX_WAITING = 100
"""Steps in a row that wait for each other. Explaining the last takes a look at each."""
_NOT_FOR_TAKING = ("grid", "trial")


def named_in(spec: Mapping[str, Any], submitter: Submitter) -> "Following | None":
    if not (kinds := [kind for kind in StepKind.values if kind in spec]):
        return None
    if len(kinds) > 1:
        raise _clash(*kinds[:2])
    kind, number = kinds[0], spec[kinds[0]]
    if number == LAST:
        earlier = Batch.objects.owned_by(submitter).order_by("pk").last()
    else:
        earlier = Batch.objects.readable_by(submitter).filter(pk=number).first()
    if not earlier:
        raise _unknown(kind, number)
    return Following(kind, earlier, submitter, spec)


def _clash(kind: str, key: str) -> Refusal:
    text = _("“%(one)s” and “%(other)s” cannot go together. Leave one out.")
    return Refusal("invalid", text, field=key, one=kind, other=key)


def _unknown(kind: str, number: int | str) -> NotFound:
    text = _(
        "There is no batch %(batch)s that you can see. Name one that has been submitted, and not "
        "deleted. A step follows only an older batch, so a chain cannot loop."
    )
    return NotFound("not_found", text, field=kind, batch=number)


class Following:
    def __init__(
        self, kind: str, earlier: Batch, submitter: Submitter, spec: Mapping[str, Any]
    ) -> None:
        self.kind, self.earlier, self.submitter, self._spec = kind, earlier, submitter, spec
        self.takes_results = kind in TAKING
        self.total: int | None = None
        self.first_jobs: list[Entry] = []
        self._given: Params = spec.get("params", {})
        self._check_length()

    def _check_length(self) -> None:
        waiting = Step.objects.waiting()
        number: int | None = self.earlier.pk
        for _count in range(MAX_WAITING):
            number = waiting.filter(batch=number).values_list("earlier", flat=True).first()
            if not number:
                return
        text = ngettext(
            "At most %(most)d step can wait in a row. Submit this one when some have run.",
            "At most %(most)d steps can wait in a row. Submit this one when some have run.",
            MAX_WAITING,
        )
        raise TooLarge("too_large", text, field=self.kind, most=MAX_WAITING)

    def shared_params(self, rules: Rules) -> Params:
        """Those that can be checked now. A file parameter may name one of the results."""
        sent = {file.name for file in rules.recipe.sent_files}
        later = rules.recipe.file_params if self.takes_results else []
        return {
            name: value
            for name, value in self._given.items()
            if name not in later or as_text(value).removeprefix("./") in sent
        }

    def check_jobs(self, definition: Definition, rules: Rules, supply: Supply) -> None:
        """Check the first jobs that the results will make, as far as these can be known."""
        for key in filter(self._spec.get, _NOT_FOR_TAKING):
            raise _clash(self.kind, key)
        if definition.hooks_that_add_jobs:
            text = _("This app's hooks may make jobs, so it can follow a batch only with “after”.")
            raise Refusal("invalid", text, field=self.kind)
        recipe, file_params = self.earlier.plan.recipe, definition.file_params
        if not entries.required_outputs(recipe):
            supply.sizes[supply.intake.add([b""]).sha256] = 0  # See `entries.NOTHING_PRINTED`.

        self.total, samples = foreseeing.jobs_of(self.earlier, self.submitter)
        wanted = [as_text(self._given[name]) for name in file_params if name in self._given]
        if self.kind == StepKind.FROM:
            results = [foreseeing.with_result(job, recipe, wanted) for job in samples]
            first = [entries.for_each(job, self._given, file_params) for job in results]
        else:
            entries.check_gathered(self.earlier, (self.total or 0) * foreseeing.files_each(recipe))
            samples = [*samples, *self._namesakes(rules, samples)]
            results = [foreseeing.with_result(job, recipe, ()) for job in samples]
            self.total, first = 1, [self._gathering(results, rules)]
        self.first_jobs = [rules.check(job) for job in first]

    def _namesakes(self, rules: Rules, samples: list[Entry]) -> Iterator[Entry]:
        """A job whose folder would take the place of one of the step's own files."""
        names = {file.name for file in rules.recipe.sent_files} - {job.name for job in samples}
        for name, index in list(jobs.indexes_of(self.earlier, names).items())[:1]:
            job = jobs.at(self.earlier, index)
            yield Entry(name, job.params if job else {})

    def _gathering(self, results: list[Entry], rules: Rules) -> Entry:
        """A file parameter may name the result of a job beyond the samples."""
        job = entries.gathering(results, self._given, rules.recipe.file_params)
        named = {as_text(value).removeprefix("./") for value in job.params.values()}
        named -= {file.name for file in [*job.files, *rules.recipe.sent_files]}
        job.files += [foreseeing.to_come(name) for name in sorted(named) if "/" in name]
        return job

    def warnings(self, rules: Rules) -> Iterator[str]:
        text = _(
            "“%(name)s” is an output of both batches, so jobs start with it, and hosts may keep "
            "it read-only. Give this batch's output another name."
        )
        for job in self.first_jobs[:1]:
            inputs = {file.name for file in job.files}
            twins = (name for name in rules.recipe.outputs_of(job.params) if name in inputs)
            yield from (text % {"name": name} for name in twins if "*" not in name)

    def attach(self, batch: Batch) -> None:
        """In the transaction that reveals the batch. The earlier one cannot go meanwhile."""
        earlier = Batch.objects.readable_by(self.submitter).filter(pk=self.earlier.pk)
        if not earlier.update(has_steps=True):
            raise _unknown(self.kind, self.earlier.pk)
        Step.objects.create(batch=batch, earlier=self.earlier, params=self._given)
        batch.follows, batch.awaits = self.kind, True
        background.schedule("feed_step", batch.pk)
