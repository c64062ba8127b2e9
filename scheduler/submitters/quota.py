"""The disk quota. Every change to a submitter's bytes is made under their ledger's lock."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Case, F, QuerySet, When

from scheduler import phrases
from scheduler.dispatch import news
from scheduler.errors import TooLarge
from scheduler.phrases import gettext as _
from scheduler.submitters import accounts, notices, usage
from scheduler.submitters.models import Ledger, Notice

WARNING_PERCENT = 80


def _locked() -> QuerySet[Ledger]:
    return Ledger.objects.select_related("submitter").select_for_update(of=["self"])


def lock(submitter_id: int) -> Ledger:
    return _locked().get(submitter_id=submitter_id)


def lock_all(submitter_ids: Iterable[int]) -> dict[int, Ledger]:
    ledgers = _locked().filter(submitter_id__in=submitter_ids).order_by("pk")
    return {ledger.submitter_id: ledger for ledger in ledgers}


def current(submitter_id: int) -> Ledger:
    """The ledger, for reading."""
    return Ledger.objects.select_related("submitter").get(submitter_id=submitter_id)


def change(ledger: Ledger, *, stored: int = 0, reserved: int = 0) -> None:
    if stored or reserved:
        ledger.stored_bytes += stored
        ledger.reserved_bytes += reserved
        ledger.save(update_fields=["stored_bytes", "reserved_bytes"])


def require_room(ledger: Ledger, needed: int, *, already_reserved: int = 0) -> None:
    """Refuse bytes that do not fit, saying what could be deleted to make them fit."""
    accounts.require_approved(ledger.submitter)
    room = ledger.room_bytes + already_reserved
    if needed <= room:
        return
    used, quota = ledger.used_bytes - already_reserved, ledger.submitter.quota_bytes
    text = _("This needs %(needed)s, but only %(room)s of your %(quota)s disk quota is free.") % {
        "needed": phrases.size(needed),
        "room": phrases.size(room),
        "quota": phrases.size(quota),
    }
    raise TooLarge(
        "quota_exceeded",
        "%(advice)s",
        advice=phrases.joined(" ", [text, _ways_to_make_room(ledger)]),
        needed_bytes=needed,
        room_bytes=room,
        used_bytes=used,
        quota_bytes=quota,
    )


def require_room_to_grow(ledger: Ledger, size: int, *, reserved: int) -> None:
    """For a stream, of which nobody knows how much more it needs."""
    room, quota = ledger.room_bytes + reserved, ledger.submitter.quota_bytes
    if size > room:
        text = _(
            "The stream has outgrown the %(room)s that were free of your %(quota)s disk quota."
        )
        raise TooLarge(
            "quota_exceeded",
            text,
            room=phrases.size(room),
            quota=phrases.size(quota),
            needed_bytes=size,
            room_bytes=room,
            used_bytes=ledger.used_bytes - reserved,
            quota_bytes=quota,
        )


def _ways_to_make_room(ledger: Ledger) -> str:
    # What has no name is the reservation of a request under way, such as this one.
    items = [item for item in usage.itemise(ledger.submitter) if item.name]
    freeing = sorted((i for i in items if i.frees_bytes), key=lambda item: -item.frees_bytes)
    if freeing:
        text = _("You could delete %(items)s, or ask an admin for a larger quota.")
        return text % {"items": phrases.joined(", ", map(_described, freeing[:3]))}
    if any(item.bytes for item in items):
        return _(
            "Your batches share their files, which are freed with the last that uses them. "
            "Delete several, or ask an admin for a larger quota."
        )
    return _("Send less, or ask an admin for a larger quota.")


def _described(item: usage.Item) -> str:
    if item.kind == "batch":
        text = _("batch %(id)s “%(name)s” (%(size)s)")
    elif item.kind == "dataset":
        text = _("the dataset “%(name)s” (%(size)s)")
    elif item.kind == "broadcast":
        text = _("broadcast %(id)s “%(name)s” (%(size)s)")
    else:
        text = _("the upload “%(name)s” (%(size)s)")
    return text % {
        "id": item.id,
        "name": item.name,
        "size": phrases.size(item.frees_bytes),
    }


def review() -> None:
    """Tell submitters who have passed 80% or 100%, once for each crossing."""
    quota = F("submitter__quota_bytes")
    percent = Case(
        When(stored_bytes__gte=quota, then=100),
        When(stored_bytes__gte=quota - quota / 5, then=WARNING_PERCENT),  # In whole numbers.
        default=0,
    )
    for ledger in Ledger.objects.annotate(percent=percent).exclude(told_percent=F("percent")):
        _cross(ledger, ledger.percent)


@transaction.atomic
def _cross(ledger: Ledger, percent: int) -> None:
    unchanged = Ledger.objects.filter(pk=ledger.pk, told_percent=ledger.told_percent)
    if not unchanged.update(told_percent=percent):
        return
    if percent > ledger.told_percent and ledger.stored_bytes:
        notices.tell(
            ledger.submitter_id,
            Notice.Code.QUOTA_FULL if percent == 100 else Notice.Code.QUOTA_WARNING,
            used_bytes=ledger.stored_bytes,
            quota_bytes=ledger.submitter.quota_bytes,
        )
    elif ledger.told_percent == 100:
        news.announce()  # Their jobs may start again.
