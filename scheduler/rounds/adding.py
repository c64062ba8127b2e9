"""Adding a round to an open batch. ``data`` has the keys of `keys.RoundKeys`.

A round that is sent again, with its number or its request's key, is not added again. So a lost
reply is harmless, and a script that starts afresh is handed the rounds that it made before.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db.models import Max
from django.utils import timezone

from scheduler.batches import growing, holds, lifecycle
from scheduler.batches.drafts import check_total, open_app
from scheduler.batches.models import Batch
from scheduler.batches.supply import missing_file
from scheduler.cohorts import cohorts
from scheduler.database.writing import save_all
from scheduler.errors import Conflict, Refusal
from scheduler.files import inputs, uploads
from scheduler.files.intake import Intake
from scheduler.phrases import gettext as _
from scheduler.rounds import closing
from scheduler.rounds.drafts import Draft
from scheduler.rounds.models import Round
from scheduler.submitters import accounts, quota

_CHANGED = ("total", "cursor", "unprepared", "mixed", "attended_at")


@dataclass
class Preview:
    jobs: int
    charged_bytes: int
    missing: list[str]


def preview(batch: Batch, intake: Intake, data: Any) -> Preview:
    """What `add` would do, or the refusal that it would give. Nothing is stored."""
    draft = _draft(batch, intake, data)
    if made := _replayed(draft):
        return Preview(made.jobs, 0, [])
    closing.require_open(batch)
    draft.check()
    growing.check_names(batch, [entry.name for entry in draft.entries if entry.name])
    sizes = {file.sha256: file.size for entry in draft.entries for file in entry.files}
    charged = sum(sizes.values()) - sum(inputs.sizes(batch.submitter_id, sizes).values())
    ledger = quota.current(batch.submitter_id)
    quota.require_room(ledger, charged, already_reserved=intake.reserved())
    return Preview(len(draft.entries), charged, list(draft.supply.missing))


def earlier(batch: Batch, idempotency_key: str) -> Round | None:
    """The round that a request with this key has made already."""
    return batch.rounds.filter(idempotency_key=idempotency_key).first() if idempotency_key else None


def add(batch: Batch, intake: Intake, data: Any, *, idempotency_key: str = "") -> Round:
    """Add the round, whole or not at all."""
    draft, known = _draft(batch, intake, data), batch.total
    if made := _replayed(draft):
        closing.attend(batch, timezone.now())
        return made
    closing.require_open(batch)
    draft.check()
    for name in draft.supply.missing.values():
        raise missing_file(name)
    with holds.taking(batch, draft.hashes, intake, partial(_lock, batch)):
        if batch.total > known:  # The same request may have been sent twice at once.
            made = earlier(batch, idempotency_key) or _replayed(draft)
        made = made or _store(draft, idempotency_key)
        for upload in draft.supply.uploads:
            uploads.terminate(upload)
    return made


def _draft(batch: Batch, intake: Intake, data: Any) -> Draft:
    """The submitter must still be allowed what they were when they opened the batch."""
    closing.require_rounds(batch)
    accounts.require_approved(intake.submitter)
    open_app(intake.submitter, batch.version.app.name)
    return Draft(batch, intake, data)


def _lock(batch: Batch) -> None:
    owner_id = batch.submitter_id
    lifecycle.lock(batch)
    if batch.submitter_id != owner_id:
        raise lifecycle.gone()  # It was handed over meanwhile.
    closing.require_open(batch)


def _replayed(draft: Draft) -> Round | None:
    number = draft.spec.get("number")
    made = draft.batch.rounds.filter(number=number).first() if number else None
    if made and made.digest != draft.digest:
        text = _(
            "The batch has a round %(number)d already, and this one differs from it. "
            "Send the same rounds in the same order, or go on after the last."
        )
        raise Conflict("round_differs", text, field="number", number=number)
    return made


def _store(draft: Draft, idempotency_key: str) -> Round:
    batch, entries = draft.batch, draft.entries
    number = batch.rounds.aggregate(last=Max("number", default=0))["last"] + 1
    if draft.spec.get("number", number) != number:
        text = _("The batch's next round is number %(number)d. Send that one first.")
        raise Refusal("invalid", text, field="number", number=number)
    check_total(batch.total + len(entries))
    for position, entry in enumerate(entries, batch.total + 1):
        entry.name = entry.name or str(position)
    growing.check_names(batch, [entry.name for entry in entries])
    closing.keep_open(batch)
    made = batch.rounds.create(
        number=number,
        first=batch.total,
        jobs=len(entries),
        sizes=draft.sizes,
        after=batch.sequence,
        digest=draft.digest,
        idempotency_key=idempotency_key,
    )
    cohort = cohorts.find(batch, draft.spec["needs"]) if "needs" in draft.spec else None
    growing.add(batch, entries, cohort)
    save_all([batch], _CHANGED)
    return made
