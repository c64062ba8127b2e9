"""The table of jobs on a batch's page, as its query string asks for it."""

from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from scheduler.apps.params import Value
from scheduler.batches import jobs, searching
from scheduler.batches.models import Batch, Job, JobState
from scheduler.batches.terms import Terms
from scheduler.errors import Refusal

JOBS_PER_PAGE = 25
PARAM_COLUMNS = 8


@dataclass
class Heading:
    label: str
    order: str  # As aria-sort has it, if the table is sorted by this column.
    next_sort: str | None  # What a click asks for. The third goes back to the batch's order.


class JobTable:
    def __init__(
        self,
        batch: Batch,
        *,
        state: str = "",
        q: str = "",
        cause: str = "",
        sort: str = "",
        after: str = "",
        start: int = 0,
    ) -> None:
        self.batch, self.state, self.text, self.cause, self.sort = batch, state, q, cause, sort
        self.after = after or (searching.from_index(start) if start else "")
        self.problem, self.found, self._sought = "", searching.Found([]), list[str]()
        try:
            self.found = searching.search(
                batch,
                state=state,
                text=q,
                cause=cause,
                sort=sort,
                after=self.after,
                size=JOBS_PER_PAGE,
            )
            self._sought = [name for name, _value in Terms.read(q).pairs]
        except Refusal as refusal:
            self.problem = str(refusal)

    @property
    def is_costly(self) -> bool:
        return bool(self.text or self.sort)

    @property
    def tabs(self) -> list[tuple[JobState, int]]:
        counts = self.batch.counts
        return [
            (state, counts[state]) for state in JobState if counts[state] or state == self.state
        ]

    @cached_property
    def _varied(self) -> list[str]:
        recipe = self.batch.plan.recipe
        repeats_name = ["name", *(["index"] if recipe.array and not recipe.grid else [])]
        return [name for name in jobs.varied(self.batch) if name not in repeats_name]

    @cached_property
    def params(self) -> list[str]:
        """The first few, and any that the table is searched or sorted by."""
        asked = [*self._sought, self.sort.removeprefix("-").removeprefix("params.")]
        return [name for n, name in enumerate(self._varied) if n < PARAM_COLUMNS or name in asked]

    @property
    def hidden_params(self) -> int:
        return len(self._varied) - len(self.params)

    @property
    def example(self) -> str:
        """A search that would find the first job shown."""
        pairs = (zip(self.params, values, strict=True) for _job, values in self.rows[:1])
        searches = (f"{name}={value}" for row in pairs for name, value in row)
        return next((text for text in searches if len(text) < 24 and " " not in text), "")

    @property
    def headings(self) -> dict[str, Heading | list[Heading]]:
        return {
            "name": self._heading("name", _("Job")),
            "state": self._heading("state", pgettext("of a job", "State")),
            "params": [self._heading(f"params.{name}", name) for name in self.params],
            "runtime": self._heading("runtime", _("Run time")),
        }

    def _heading(self, key: str, label: str) -> Heading:
        if self.sort == key:
            return Heading(label, "ascending", f"-{key}")
        if self.sort == f"-{key}":
            return Heading(label, "descending", None)
        return Heading(label, "", key)

    @cached_property
    def rows(self) -> list[tuple[Job, list[Value]]]:
        shared = self.batch.plan.recipe.params
        return [
            (job, [job.params.get(name, shared.get(name, "")) for name in self.params])
            for job in self.found.jobs
        ]

    @property
    def previous(self) -> str:
        """Only the batch's own order, unfiltered, can be stepped back through."""
        if self.state or self.text or self.cause or self.sort or not self.found.jobs:
            return ""
        start = self.found.jobs[0].index - JOBS_PER_PAGE
        return searching.from_index(start) if start > 0 else ""

    @cached_property
    def namesake(self) -> Job | None:
        """The job with the number that was typed, if the search has not come to it yet."""
        if not (self.text and self.found.stopped) or self.batch.plan.recipe.listed:
            return None
        job = jobs.named(self.batch, self.text)
        return job if job and job.index not in {shown.index for shown in self.found.jobs} else None
