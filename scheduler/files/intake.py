"""A submitter's new files, from reserving quota for them to storing them."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from scheduler.files import disk, inputs
from scheduler.files.models import Upload
from scheduler.files.staging import Staged, Staging
from scheduler.submitters import accounts, quota
from scheduler.submitters.models import Ledger, Submitter

RESERVATION = timedelta(hours=1)
"""When the sweep frees what a killed process reserved. Storing checks the quota again."""

STEP_BYTES = 1_000_000


class Intake(Staging):
    """Staging with a reservation, of which the unused rest is given back at the end."""

    def __init__(self, submitter: Submitter) -> None:
        super().__init__()
        self.submitter = submitter
        self._upload = Upload(submitter=submitter)
        self._expected = self._covered = 0
        self.callback(self._release)

    def reserved(self) -> int:
        if self._upload._state.adding:
            return 0
        mine = Upload.objects.filter(pk=self._upload.pk)
        return mine.values_list("reserved_bytes", flat=True).first() or 0

    def reserve(self, size: int, *, slack: int = 0, extra: int = 0) -> None:
        """Hold ``size`` bytes in all: ``extra`` more if they fit, or ``slack`` fewer if need be."""
        if not size:
            return
        with transaction.atomic():
            ledger, before = quota.lock(self.submitter.pk), self.reserved()
            accounts.require_approved(ledger.submitter)
            fits = ledger.room_bytes + before
            if size - slack > fits:
                quota.require_room(ledger, size, already_reserved=before)
            disk.require_room(size - before)
            self._set(ledger, before, min(size + extra, fits))

    def add_reserving(
        self, chunks: Iterable[bytes], size: int, keep_alive: Callable[[], None]
    ) -> Staged:
        """Stage one of many files whose total is not known beforehand."""
        self._expected += size
        if self._expected > self._covered:
            # A little ahead, so that each small file does not cost a transaction.
            self.reserve(self._expected, extra=STEP_BYTES)
            self._covered = self.reserved()
        self._begin()
        for chunk in chunks:
            self.write(chunk)
            keep_alive()
        return self.finish()

    def store_new(self, hashes: Iterable[str]) -> dict[str, dict[str, Any]]:
        """`Staged.store` those that the submitter lacks. Call it before any lock is taken."""
        staged = [sha256 for sha256 in hashes if sha256 in self.files]
        stored = inputs.sizes(self.submitter.pk, staged)
        return {sha256: self.files[sha256].store() for sha256 in staged if sha256 not in stored}

    def charge(self, ledger: Ledger, size: int) -> None:
        """Charge a locked ledger for bytes being stored, out of the reservation first."""
        before = self.reserved()
        quota.require_room(ledger, size, already_reserved=before)
        self._set(ledger, before, max(before - size, 0))
        quota.change(ledger, stored=size)

    def _set(self, ledger: Ledger, before: int, after: int) -> None:
        if after != before:
            self._upload.length = self._upload.reserved_bytes = after
            self._upload.expires_at = timezone.now() + RESERVATION
            self._upload.save()
            quota.change(ledger, reserved=after - before)

    def _release(self) -> None:
        if not self._upload._state.adding:
            with disk.unless_full(), transaction.atomic():  # Failing this, the sweep frees it.
                quota.change(quota.lock(self.submitter.pk), reserved=-self.reserved())
                Upload.objects.filter(pk=self._upload.pk).delete()
