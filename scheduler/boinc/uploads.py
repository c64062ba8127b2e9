"""Taking in a client's uploads, which can break off and go on through any web node."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from batchyard import wire
from scheduler import phrases
from scheduler.apps.definition import TemplateFile
from scheduler.boinc import bundles, native
from scheduler.boinc.models import Receipt, Stretch
from scheduler.database.sets import release_connection
from scheduler.dispatch import assignments, transfers
from scheduler.dispatch.models import Attempt, AttemptState, Output
from scheduler.errors import Conflict, Forbidden, Refusal, TooLarge
from scheduler.files import disk
from scheduler.files.partial import PIECE_BYTES
from scheduler.files.staging import Staged, Staging, blocks
from scheduler.hosts.models import Host
from scheduler.phrases import gettext as _
from scheduler.site.models import SiteSettings

PATIENCE = timedelta(days=1)


class Slot:
    """One of the files that a live attempt may send: the launcher's bundle, or an output."""

    def __init__(self, host: Host, key: str, number: int) -> None:
        """It raises `NotFound` for an attempt that is no longer wanted."""
        self._attempt, self._number = transfers.own_attempt(host, key), number
        [self._job] = assignments.describe([self._attempt], SiteSettings.load(), timezone.now())
        self._stretches = Stretch.objects.filter(attempt=self._attempt, slot=number)
        outputs: Sequence[TemplateFile | None] = [None]  # The launcher has only its bundle.
        if self._attempt.program.boinc_api:
            outputs = native.outputs_of(self._attempt)
        if number >= len(outputs):
            raise Forbidden("forbidden", _("This host has no running attempt with that file."))
        self._output = outputs[number]

    def held(self) -> int:
        """How much has arrived. It is never the whole, at which a client would send no more."""
        return sum(stretch.size for stretch in self._chain())

    def receive(self, size: int, md5: str, offset: int, chunks: Iterable[bytes]) -> None:
        """``chunks`` are the file from ``offset`` on. If they stop short, they are kept."""
        self._check_size(size)
        earlier = [stretch for stretch in self._chain() if stretch.start < offset] if offset else []
        if sum(stretch.size for stretch in earlier) != offset or offset > size:
            raise _interrupted()
        if self._stretches.exists():  # Most files come in one piece, and need no write here.
            self._stretches.filter(start__gte=offset).delete()
        disk.require_room(2 * size)
        release_connection()
        with Staging() as staging:
            last, start = self._take(iter(chunks), offset, size, staging)
            whole = self._joined(last, start, staging) if start else last
            if start:
                self._stretches.delete()
            if whole.md5 != md5:
                kind = Conflict if offset else Refusal  # Sent again from the start, it may match.
                text = _("The file does not match its hash. Send it again.")
                raise kind("checksum_mismatch", text)
            self._keep(whole, staging)

    def _check_size(self, size: int) -> None:
        output, job = self._output, self._job
        limit = native.max_bytes(output, job.max_output_bytes) if output else bundles.max_bytes(job)
        if size > limit:
            raise TooLarge(
                "too_large",
                _("“%(name)s” takes the job past its limit of %(limit)s or %(files)d files."),
                name=output.name if output else job.job,
                limit=phrases.size(limit),
                files=wire.MAX_OUTPUT_FILES,
            )

    def _chain(self) -> list[Stretch]:
        """The stretches that follow on from the start. A stalled request may have left others."""
        found: list[Stretch] = []
        end = 0
        for stretch in self._stretches.order_by("start", "pk"):
            if stretch.start == end:
                found.append(stretch)
                end += stretch.size
        return found

    def _take(
        self, chunks: Iterator[bytes], start: int, size: int, staging: Staging
    ) -> tuple[Staged, int]:
        """Store all but the file's last stretch, and return that with where it starts."""
        position = start
        while position < size and (chunk := next(chunks, b"")[: size - position]):
            staging.write(chunk)
            position += len(chunk)
            if position < size and position - start >= PIECE_BYTES:
                self._store(staging.finish(), start)
                start = position
        if position < size:
            self._store(staging.finish(), start)
            raise _interrupted()
        return staging.finish(), start

    def _store(self, stretch: Staged, start: int) -> None:
        if stretch.size and self.held() == start:  # Or else a later request has taken over.
            content = stretch.store()
            Stretch.objects.create(attempt=self._attempt, slot=self._number, start=start, **content)
        release_connection()

    def _joined(self, last: Staged, start: int, staging: Staging) -> Staged:
        earlier = [stretch for stretch in self._chain() if stretch.start < start]
        if sum(stretch.size for stretch in earlier) != start:
            raise _interrupted()
        release_connection()
        with last.open() as end:
            return staging.add(chain(*(stretch.chunks() for stretch in earlier), blocks(end)))

    def _keep(self, whole: Staged, staging: Staging) -> None:
        attempt = self._attempt
        if self._output:
            file = wire.OutputFile(wire.FileKind.OUTPUT, self._output.name, "", whole.size)
            transfers.keep(transfers.expect(attempt.host, attempt.key, file), whole.store())
            return
        with whole.open() as packed:
            bundle = bundles.unpack(packed, self._job, staging)
        outputs = [
            Output(kind=m.kind.value, name=m.name, executable=m.executable, **m.content.store())
            for m in [*bundle.logs.values(), *bundle.outputs.values()]
        ]
        found = {"breach": bundle.breach or "", "detail": bundle.detail}
        with transaction.atomic():
            transfers.keep_only(attempt, outputs)
            Receipt(attempt=attempt, outputs=len(bundle.outputs), **found).save()


def _interrupted() -> Conflict:
    return Conflict("wrong_offset", _("The upload is damaged or cut short."))


def remove_abandoned(now: datetime) -> None:
    """A lost attempt keeps its stretches for as long as its host may come back and go on."""
    attempt = Attempt.objects.filter(pk=OuterRef("attempt"))
    running = Exists(attempt.filter(state=AttemptState.RUNNING))
    lately_lost = Exists(attempt.filter(state=AttemptState.LOST, ended_at__gt=now - PATIENCE))
    Stretch.objects.filter(~running, ~lately_lost).delete()
    Receipt.objects.filter(~running).delete()
