"""Adding jobs to a batch that `grows`. Its recipe has only what they share."""

from collections.abc import Collection, Sequence

import msgspec
from django.db.models import Q
from django.db.models.functions import Lower

from batchyard.names import folded
from scheduler import phrases
from scheduler.batches import jobs
from scheduler.batches.listing import MAX_COLUMNS, name_taken
from scheduler.batches.models import Batch, Plan
from scheduler.batches.recipes import Entry
from scheduler.batches.rules import Rules
from scheduler.cohorts.models import Cohort
from scheduler.database.sets import chunked
from scheduler.dispatch import news
from scheduler.site import background


def rules_for(batch: Batch) -> Rules:
    """What each new job must pass."""
    definition, final = batch.version.definition, not batch.hooks_jobs
    return Rules(definition, batch.plan.recipe, final=final, resumable=batch.resumable)


def add(batch: Batch, entries: list[Entry], cohort: Cohort | None = None) -> None:
    """Give a locked batch jobs that have passed its rules, and whose files it holds.

    The regulator is left to come by itself, since jobs may be added many times a second.
    """
    first = batch.total
    jobs.append(batch, entries, cohort)
    _note_columns(batch, entries)
    if batch.hooks_jobs:
        batch.unprepared += batch.jobs.filter(index__gte=first).update(needs_hook=True)
        background.schedule("prepare_jobs", batch.pk)
    else:
        news.announce()


def _note_columns(batch: Batch, entries: list[Entry]) -> None:
    """Tables of jobs show the parameters that the recipe says vary."""
    if not (names := [name for entry in entries for name in entry.params]):
        return
    batch.plan = plan = Plan.objects.get(batch=batch)  # As it is under the lock.
    columns = list(dict.fromkeys([*plan.recipe.columns, *names]))[:MAX_COLUMNS]
    if columns != plan.recipe.columns:
        plan.recipe.columns = columns
        Plan.objects.filter(batch=batch).update(stored_recipe=msgspec.to_builtins(plan.recipe))


def check_names(batch: Batch, names: Sequence[str]) -> None:
    """No two jobs of a locked batch may share a folder, even where letter case does not count."""
    taken = {folded(name): name for chunk in chunked(names) for name in _alike(batch, chunk)}
    for name in names:
        if (key := folded(name)) in taken:
            raise name_taken(name, phrases.storable(taken[key], 255)).about("jobs")
        taken[key] = name


def _alike(batch: Batch, names: Collection[str]) -> list[str]:
    """At least the names that fold as one of these does. Only numbers can be found by index."""
    if all(name.isascii() and name.isdecimal() for name in names):
        rows = batch.jobs.filter(name__in=names)
    else:
        alike = Q(lower__in=list(map(folded, names)))
        if not all(map(str.isascii, names)):  # SQLite lowers only ASCII.
            alike |= Q(name__regex="[^ -~]")
        rows = batch.jobs.alias(lower=Lower("name")).filter(alike)
    return list(rows.values_list("name", flat=True))
