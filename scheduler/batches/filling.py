"""Giving jobs to a batch that was made empty.

They are stored as a hidden batch, like any submission, and move over in its last transaction.
"""

from django.db.models import Value

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch, BatchFile, BatchState, Plan
from scheduler.database.sets import insert_from
from scheduler.errors import Conflict
from scheduler.phrases import gettext as _
from scheduler.remote.models import RemoteBatch
from scheduler.submitters import quota


def is_empty(batch: Batch) -> bool:
    remote = getattr(batch, "remote", None)
    return batch.state == BatchState.PREPARING and bool(remote and remote.awaits_jobs)


def require_empty(batch: Batch) -> None:
    if not is_empty(batch):
        text = _("A batch takes jobs only once, and this one takes no more. Create another batch.")
        raise Conflict("not_empty", text)


def fill(empty: Batch, hidden: Batch) -> Batch:
    """Return the filled batch, locked and yet to be saved. The hidden one is no more."""
    lifecycle.lock(empty)
    require_empty(empty)
    RemoteBatch.objects.filter(batch=empty).update(awaits_jobs=False)
    Plan.objects.filter(batch=empty).update(stored_recipe=hidden.plan.stored_recipe)
    hidden.pages.update(batch=empty)
    quota.lock(empty.submitter_id)
    insert_from(BatchFile, hidden.holds.all(), batch_id=Value(empty.pk), file_id="file_id")
    hidden.holds.all().delete()
    Batch.objects.filter(pk=hidden.pk).delete()

    values = {f.attname: getattr(hidden, f.attname) for f in Batch._meta.concrete_fields}
    for name in values.keys() - {"id", "name", "created_at", "keep"}:
        setattr(empty, name, values[name])
    return empty
