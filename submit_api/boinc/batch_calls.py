"""The operations of ``submit_rpc_handler.php`` on whole batches."""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import chain

from django.db.models import F, Q, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.batches import control, filling, jobs, submitting
from scheduler.batches.models import Batch, BatchState, Job, JobState
from scheduler.batches.waiting import Explainer
from scheduler.database.sets import chunked
from scheduler.dispatch.models import Attempt
from scheduler.errors import Refusal
from scheduler.formats import xml
from scheduler.formats.xml import Markup, tag
from scheduler.http import turns
from scheduler.reasons import in_words
from scheduler.remote import leases
from scheduler.remote.models import RetiredBatch
from submit_api.boinc import naming, shapes
from submit_api.boinc.calls import Call
from submit_api.boinc.replies import SUCCESS
from submit_api.boinc.submission import Described

HOOK_PATIENCE = 20
"""Seconds for which ``submit_batch`` waits for the verdict of ``prepare_batch``."""
COMMIT_LAG = timedelta(seconds=30)
"""A change is stamped before it is committed, so ``server_time`` stays this far behind."""


def ping(call: Call) -> list[Markup]:
    return SUCCESS


def create_batch(call: Call) -> list[Markup]:
    app, name = xml.text_of(call.root, "app_name"), xml.text_of(call.root, "batch_name")
    batch = leases.create(call.submitter, app, name, call.moment("expire_time"))
    return shapes.elements(batch_id=batch.pk)


def _batch_element(call: Call) -> xml.Element:
    return next(call.root.iterfind("batch"), call.root.makeelement("batch"))


def submit_batch(call: Call) -> list[Markup]:
    element, empty = _batch_element(call), None
    described = Described(call.intake, element)
    if pk := int(xml.number_of(element, "batch_id")):
        filling.require_empty(empty := naming.batch_with_id(call.submitter, pk))
    batch = submitting.submit(call.intake, described.keys(), bounds=described.bounds(), into=empty)
    batch = _prepared(batch)
    if batch.state == BatchState.REJECTED:
        raise Refusal("rejected", "%(reason)s", reason=in_words(batch.reason))
    return [tag("batch_id", batch.pk), *shapes.hook_reply(batch)]


def _prepared(batch: Batch) -> Batch:
    """The batch once its hook has run, or as it is when the patience ends."""
    end = time.monotonic() + HOOK_PATIENCE
    while batch.state == BatchState.PREPARING and time.monotonic() < end:
        with turns.idle():
            time.sleep(0.2)
        batch = naming.batch_with_id(batch.submitter, batch.pk)
    return batch


def estimate_batch(call: Call) -> list[Markup]:
    described = Described(call.intake, _batch_element(call), need_files=False)
    keys, asked_at = described.keys(), timezone.now()
    preview = submitting.preview(call.intake, keys)
    if preview.forecast:
        return shapes.elements(seconds=(preview.forecast.likely - asked_at).total_seconds())
    seconds = keys.get("runtime") or described.app.version.definition.runtime_seconds
    if not (seconds and preview.jobs):
        text = _("There is nothing to estimate from. Give each job an <rsc_fpops_est>.")
        raise Refusal("no_estimate", text)
    return shapes.elements(seconds=seconds * preview.jobs)  # With no host online, on one core.


def _cpu_seconds(call: Call, batches: Q) -> dict[int, float] | None:
    if not xml.flag_of(call.root, "get_cpu_time"):
        return None
    spent = Sum(F("elapsed_seconds") * F("job__batch__cpus"), default=0.0)
    return dict(Attempt.objects.filter(batches).values_list("job__batch").annotate(spent=spent))


def _fields(batch: Batch | RetiredBatch, spent: dict[int, float] | None) -> list[Markup]:
    return shapes.batch_fields(batch, None if spent is None else spent.get(batch.pk, 0))


def query_batches(call: Call) -> list[Markup]:
    batches = naming.own_batches(call.submitter).defer("prepared").order_by("pk")
    spent = _cpu_seconds(call, Q(job__batch__submitter=call.submitter))
    return [tag("batch", *_fields(batch, spent)) for batch in batches]


def query_batch(call: Call) -> Iterable[Markup]:
    batch = naming.batch_in(call.root, call.submitter)
    fields = _fields(batch, _cpu_seconds(call, Q(job__batch=batch.pk)))
    if isinstance(batch, RetiredBatch):
        return fields
    fields += shapes.elements(reason=in_words(Explainer().reason(batch)) or None)
    details = xml.flag_of(call.root, "get_job_details")
    lines = (
        Markup("".join(shapes.job_line(job, details=details) for job in chunk))
        for chunk in jobs.every(batch)
    )
    return chain(fields, shapes.hook_reply(batch), lines)


def query_batch2(call: Call) -> Iterable[Markup]:
    now, since, user = timezone.now(), call.moment("min_mod_time"), call.submitter
    batches = [naming.batch_or_retired(user, name=name) for name in call.texts("batch_name")]
    clock = tag("server_time", (now - COMMIT_LAG).timestamp())
    return chain([clock], chain.from_iterable(_statuses(batch, since) for batch in batches))


def _statuses(batch: Batch | RetiredBatch, since: datetime | None) -> Iterator[Markup]:
    count, chunks = (0, iter(())) if isinstance(batch, RetiredBatch) else _changed(batch, since)
    yield tag("batch_size", count)
    for chunk in chunks:
        yield Markup("".join(map(shapes.job_status, chunk)))


def _changed(batch: Batch, since: datetime | None) -> tuple[int, Iterator[list[Job]]]:
    """Jobs have no time of change. Their attempts do, and any other change is an event."""
    if not since or batch.events.filter(at__gt=since).exists():
        return batch.total, jobs.every(batch)
    tried = Q(attempts__created_at__gt=since) | Q(attempts__ended_at__gt=since)
    rows = batch.jobs.filter(tried | Q(state=JobState.FAILED, needs_hook=True))
    ids = sorted({*rows.values_list("pk", flat=True)})
    chunks = (batch.jobs.filter(pk__in=chunk).order_by("index") for chunk in chunked(ids))
    return len(ids), (list(jobs.with_attempts(chunk)) for chunk in chunks)


def abort_batch(call: Call) -> list[Markup]:
    batch = naming.batch_in(call.root, call.submitter)
    if isinstance(batch, Batch) and not batch.has_ended:
        control.cancel(batch, actor=call.submitter)
    return SUCCESS


def retire_batch(call: Call) -> list[Markup]:
    if isinstance(batch := naming.batch_in(call.root, call.submitter), Batch):
        leases.retire(batch)
    return SUCCESS


def set_expire_time(call: Call) -> list[Markup]:
    batch = naming.live(naming.batch_in(call.root, call.submitter))
    leases.set_expiry(batch, call.moment("expire_time"))
    return SUCCESS
