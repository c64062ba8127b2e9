"""The operations of ``job_file.php``."""

from datetime import datetime, timedelta
from functools import partial

from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.batches import holds, lifecycle
from scheduler.batches.models import Batch
from scheduler.errors import Refusal
from scheduler.files import physical
from scheduler.files.models import UPLOAD_LIFETIME
from scheduler.formats import xml
from scheduler.formats.xml import Markup, tag
from submit_api.boinc import naming
from submit_api.boinc.calls import Call

SHORTEST_STAY = timedelta(hours=1)


def query_files(call: Call) -> list[Markup]:
    batch, names = _batch(call), _names(call)
    present = physical.renew(call.submitter, names, _until(call, batch))
    _tie(call, batch, {*present.values()})
    absent = (tag("file", position) for position, name in enumerate(names) if name not in present)
    return [tag("absent_files", "\n", *absent)]  # An empty element crashes the Python client.


def upload_files(call: Call) -> list[Markup]:
    batch, names, files = _batch(call), _names(call), [file.staged for file in call.files]
    if len(names) != len(files):
        text = _(
            "The number of files is %(files)d, and of names %(names)d. Give each file one name."
        )
        raise Refusal("invalid", text, files=len(files), names=len(names))
    physical.store(call.intake, list(zip(names, files, strict=True)), _until(call, batch))
    _tie(call, batch, {file.sha256 for file in files})
    return [Markup("<success/>\n")]


def _batch(call: Call) -> Batch | None:
    user, pk = call.submitter, int(xml.number_of(call.root, "batch_id"))
    return naming.batch_with_id(user, pk) if pk else None


def _names(call: Call) -> list[str]:
    return [physical.check_name(name) for name in call.texts("phys_name")]


def _until(call: Call, batch: Batch | None) -> datetime:
    """With neither a time nor a batch, a file waits as long as any upload."""
    now = timezone.now()
    asked = call.moment("delete_time") or (now if batch else now + UPLOAD_LIFETIME)
    return max(asked, now + SHORTEST_STAY)


def _tie(call: Call, batch: Batch | None, hashes: set[str]) -> None:
    if batch:
        holds.take(batch, hashes, call.intake, partial(lifecycle.lock, batch))
