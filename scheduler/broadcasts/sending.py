"""A submitter starts a broadcast, repeats it, or ends it."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from rest_framework import serializers

from scheduler import keys
from scheduler.broadcasts import copies
from scheduler.broadcasts.models import UNDER_WAY, Broadcast
from scheduler.dispatch import news
from scheduler.errors import Conflict, Forbidden
from scheduler.files import inputs, uploads
from scheduler.files.models import InputFile
from scheduler.files.names import check_path
from scheduler.hosts.models import Pool
from scheduler.submitters import accounts, quota
from scheduler.submitters.models import Submitter

KEEP = timedelta(days=7)
MAX_BROADCASTS, MAX_STREAMS = 50, 4
"""Of one submitter at once. Each stream takes a thread on every host."""


class BroadcastKeys(keys.Keys):
    name = serializers.CharField(max_length=1000, trim_whitespace=False)
    pool = keys.WordField(Pool.choices, help_text="This pool alone, and not the nearer ones.")
    sha256 = serializers.RegexField(
        r"\A[0-9a-fA-F]{64}\Z", required=False, help_text="Of a file of yours. None opens a stream."
    )
    executable = serializers.BooleanField(default=False)
    require = keys.RequirementField(default="", allow_blank=True, help_text="As a batch's.")
    keep = keys.DurationField(required=False, help_text="How long it lasts: a week, if not given.")


def owned_by(submitter: Submitter) -> QuerySet[Broadcast]:
    return Broadcast.objects.with_files().filter(upload__submitter=submitter)


def start(submitter: Submitter, data: Any, now: datetime) -> Broadcast:
    """The same file for the same hosts is the same broadcast, which then begins again."""
    accounts.require_approved(submitter)
    given = BroadcastKeys.read(data)
    if given["pool"] == Pool.FOREIGN and not submitter.is_superuser:
        text = _("Only admins can broadcast to volunteers' hosts. Submit a batch instead.")
        raise Forbidden("permission_denied", text, field="pool")
    name = check_path(given["name"])
    keep = timedelta(seconds=given["keep"]) if "keep" in given else KEEP
    terms = {key: given[key] for key in ("pool", "executable")} | {"requirement": given["require"]}
    with transaction.atomic():
        quota.lock(submitter.pk)
        file = _file(submitter, given["sha256"], name) if "sha256" in given else None
        if file and (broadcast := owned_by(submitter).filter(upload__file=file, **terms).first()):
            _repeat(broadcast, name, now + keep)
        else:
            broadcast = _add(submitter, file, name, keep, terms)
        copies.offer_to_pool(broadcast, now)
        news.announce_broadcast()
    return broadcast


def end(broadcast: Broadcast) -> None:
    """Hosts stop fetching it. Whole copies stay in their caches, as any input does."""
    uploads.terminate(broadcast.upload)


def _file(submitter: Submitter, sha256: str, name: str) -> InputFile:
    if file := inputs.of(submitter.pk, [sha256.lower()]).first():
        return file
    text = _("The file “%(name)s” is not on the server. Upload it, and ask again.")
    raise Conflict("missing_file", text, field="sha256", name=name)


def _repeat(broadcast: Broadcast, name: str, until: datetime) -> None:
    broadcast.upload.name, broadcast.upload.expires_at = name, until
    broadcast.upload.save(update_fields=["name", "expires_at"])
    # A host may have dropped its copy since. One that has not says so at once.
    broadcast.copies.exclude(state__in=UNDER_WAY).delete()


def _add(
    submitter: Submitter, file: InputFile | None, name: str, keep: timedelta, terms: dict[str, Any]
) -> Broadcast:
    theirs = owned_by(submitter)
    if theirs.count() >= MAX_BROADCASTS:
        text = ngettext(
            "You can have %(limit)d broadcast at once. Remove one first.",
            "You can have %(limit)d broadcasts at once. Remove one first.",
            MAX_BROADCASTS,
        )
        raise Conflict("too_many_broadcasts", text, limit=MAX_BROADCASTS)
    if file:
        upload = uploads.hold(file, name, keep)
    elif theirs.filter(upload__file=None).count() < MAX_STREAMS:
        upload = uploads.create_open_ended(submitter, name, keep)
    else:
        text = ngettext(
            "You can send %(limit)d stream at once. Remove one, or wait for it to end.",
            "You can send %(limit)d streams at once. Remove one, or wait for it to end.",
            MAX_STREAMS,
        )
        raise Conflict("too_many_broadcasts", text, limit=MAX_STREAMS)
    return Broadcast.objects.create(upload=upload, **terms)
