"""The rows of the jobs that a host is to get from locked batches, by index."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from scheduler.batches import jobs
from scheduler.batches.models import Batch, Job
from scheduler.cohorts import picking as cohorts
from scheduler.dispatch import queries
from scheduler.dispatch.books import Books
from scheduler.hosts.models import Host
from scheduler.policy.choosing import Pick
from scheduler.policy.rules import Rules
from scheduler.rounds.planning import Plan
from scheduler.site import background
from scheduler.trust.openings import Openings
from scheduler.trust.resting import Limits


def rows(
    books: Books, picks: Counter[Pick], plans: Mapping[int, Plan], limits: Limits, rules: Rules
) -> dict[Pick, list[Job]]:
    """Each pick's jobs, with the first at the end of its list."""
    found = cohorts.rows({pick: n for pick, n in picks.items() if pick.batch < 0}, limits)
    for pick in (pick for pick in picks if pick.batch in plans and not pick.copy):
        found[pick] = plans[pick.batch].rows(picks[pick], limits.avoided)[::-1]
    rest = {pick: n for pick, n in picks.items() if pick.batch > 0 and pick not in found}
    return found | _rows_in_order(books, rest, limits, rules)


def _rows_in_order(
    books: Books, picks: dict[Pick, int], limits: Limits, rules: Rules
) -> dict[Pick, list[Job]]:
    plain = {pick: n for pick, n in picks.items() if books.batches[pick.batch].quorum == 1}
    found = _waiting_rows(books, plain, limits) | _rows_to_copy(books.host, plain)
    for pick in picks.keys() - plain.keys():
        openings = Openings(books.host, [pick.batch], limits.avoided, rules, books.now)
        if pick.copy:
            found[pick] = list(openings.stragglers([pick.batch]).order_by("-index"))
        else:
            found[pick] = _open_rows(openings, books.batches[pick.batch], picks[pick])[::-1]
    return found


def _open_rows(openings: Openings, batch: Batch, count: int) -> list[Job]:
    found = openings.first(batch.pk, count)
    return openings.first(batch.pk, count) if _stock_up(batch, count, len(found)) else found


def _by_pick(rows: list[Job], *, copy: bool) -> dict[Pick, list[Job]]:
    found = defaultdict(list)
    for job in sorted(rows, key=lambda job: -job.index):
        found[job.batch_id].append(job)
    return {Pick(batch, copy): its_jobs for batch, its_jobs in found.items()}


def _waiting_rows(books: Books, picks: dict[Pick, int], limits: Limits) -> dict[Pick, list[Job]]:
    wanted = {p.batch: count + limits.waiting[p.batch] for p, count in picks.items() if not p.copy}
    for pk, count in wanted.items():
        _stock_up(books.batches[pk], count, books.batches[pk].ready)
    rows = queries.ready_jobs.firsts(wanted)
    return _by_pick([job for job in rows if job.id not in limits.avoided], copy=False)


def _rows_to_copy(host: Host, picks: dict[Pick, int]) -> dict[Pick, list[Job]]:
    batches = {pick.batch for pick in picks if pick.copy}
    return _by_pick(queries.jobs_to_copy(host.pk, batches) if batches else [], copy=True)


def _stock_up(batch: Batch, count: int, ready: int) -> bool:
    """Make rows if ``count`` are wanted and too few are ``ready``. Says whether it made any."""
    cursor = batch.cursor
    if not batch.hooks_jobs:
        if ready < count:
            jobs.add_window(batch)
    elif batch.ready - count < jobs.WINDOW // 2 and batch.cursor < batch.total:
        background.schedule("prepare_jobs", batch.pk)
    return batch.cursor > cursor
