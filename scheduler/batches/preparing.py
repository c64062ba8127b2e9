"""What happens to a batch before it starts: unpacking its archive, and ``prepare_batch``."""

import json
import logging
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from django.db import InterfaceError, OperationalError

from scheduler import phrases
from scheduler.apps.hooks import HookFailed, Hooks
from scheduler.batches import holds, hook_files, lifecycle, sources
from scheduler.batches.drafts import check_total
from scheduler.batches.lifecycle import BatchMove
from scheduler.batches.listing import Listing
from scheduler.batches.models import Batch, BatchState, Plan
from scheduler.batches.rules import Rules, makes_own_jobs
from scheduler.errors import NotFound, Refusal, StoreDown
from scheduler.files import disk, inputs
from scheduler.files.intake import Intake
from scheduler.files.refs import FileRef
from scheduler.files.staging import blocks
from scheduler.formats import archives
from scheduler.phrases import gettext as _
from scheduler.phrases import storable
from scheduler.reasons import Reason, because, refused
from scheduler.site.background import Superseded
from scheduler.submitters import notices
from scheduler.submitters.models import Notice

logger = logging.getLogger(__name__)

MAX_REPLY_LENGTH = 64_000


def prepare(batch: Batch, renew: Callable[[], None]) -> None:
    """Start the batch or reject it. After a crash this begins again from the top."""
    try:
        with Intake(batch.submitter) as intake:
            _Preparation(batch, intake, renew).run()
    except (Superseded, NotFound, OperationalError, InterfaceError, StoreDown):
        raise  # Not the batch's fault: it was cancelled or deleted, or a service is down.
    except HookFailed as failure:
        _reject(batch, failure.reason, failure.traceback)
    except Refusal as refusal:
        _reject(batch, refused(refusal))
    except Exception as error:
        logger.exception("Preparing batch %s failed", batch.pk)
        reason = refused(disk.full()) if disk.caused(error) else because("internal_error")
        _reject(batch, reason, traceback.format_exc())


def _reject(batch: Batch, reason: Reason, details: str = "") -> None:
    with lifecycle.changing(batch):
        if batch.state == BatchState.PREPARING:
            batch.reason = reason
            lifecycle.record(batch, reason, traceback=details)
            lifecycle.move_batch(batch, BatchMove.REJECT)
            code = Notice.Code.BATCH_REJECTED
            notices.tell(batch.submitter_id, code, batch=batch.pk, name=batch.name, reason=reason)


class _Preparation:
    def __init__(self, batch: Batch, intake: Intake, renew: Callable[[], None]) -> None:
        self.batch, self.intake, self._renew = batch, intake, renew
        self.version, self.recipe = batch.version, batch.plan.recipe
        self.definition = batch.version.definition
        final = not batch.hooks_jobs
        self.rules = Rules(self.definition, self.recipe, final=final, resumable=batch.resumable)
        self.listing = intake.enter_context(Listing(self.rules, self._keep_alive))
        self._progress = (0.0, "")
        self._told_at = 0.0

    def run(self) -> None:
        archive, reply = self.recipe.archive, None
        if archive:
            self._unpack(archive.file, archive.per)
        if "prepare_batch" in self.definition.hooks:
            reply = self._run_hook()
        self.listing.complete()
        self.recipe.archive = None
        check_total(self.recipe.total)
        holds.take(self.batch, self.intake.files, self.intake, self._lock)
        self.listing.store(self.batch, self._keep_alive)

        with lifecycle.changing(self.batch):
            self._lock()
            stored = msgspec.to_builtins(self.recipe)
            Plan.objects.filter(batch=self.batch).update(stored_recipe=stored)
            self.batch.prepared, self.batch.total = reply, self.recipe.total
            lifecycle.start(self.batch)
            if archive and archive.file.sha256 not in {f.sha256 for f in self.recipe.sent_files}:
                holds.release(self.batch, only=archive.file.sha256)

    def _lock(self) -> None:
        self._renew()
        lifecycle.lock(self.batch)
        if self.batch.state != BatchState.PREPARING:
            raise Superseded

    def _keep_alive(self) -> None:
        """Show the progress, and stop if the batch has been cancelled or deleted."""
        self._renew()
        if time.monotonic() - self._told_at > 0.5:
            self._told_at = time.monotonic()
            mine = Batch.objects.visible().filter(pk=self.batch.pk, state=BatchState.PREPARING)
            if not mine.update(progress=self._progress[0], progress_message=self._progress[1]):
                raise Superseded

    def _set_progress(self, fraction: float, message: str) -> None:
        self._progress = (fraction, message)

    def _unpack(self, archive: FileRef, per: str) -> None:
        files = []
        with inputs.of(self.batch.submitter_id, [archive.sha256]).get().open() as file:
            for member, content in archives.read_members(file, name=archive.name):
                self._set_progress(min(file.tell() / archive.size, 1), archive.name[:200])
                staged = self.intake.add_reserving(blocks(content), member.size, self._keep_alive)
                files.append(FileRef(member.name, staged.sha256, staged.size, member.executable))
        sources.list_each(self.listing, files, per)

    def _run_hook(self) -> Any:
        recipe = self.recipe
        with Hooks.of(self.version, self._keep_alive) as hooks:
            call = hook_files.arguments(hooks, self.batch, recipe.params, recipe.sent_files)
            jobs_file = hooks.folder / "jobs.jsonl"
            reply = hooks.call(
                "prepare_batch",
                call | {"name": self.batch.name, "jobs_file": str(jobs_file)},
                seconds=self.definition.hook_seconds,
                on_progress=self._set_progress,
            )["reply"]
            if jobs_file.stat().st_size:
                self._list_added(jobs_file)
            elif not recipe.has_entries:
                self.rules.check(recipe.counted_entry(0))
        text = json.dumps(reply, ensure_ascii=False)
        if storable(text, MAX_REPLY_LENGTH) != text or "\\u0000" in text:
            problem = _(
                "The app's prepare_batch returned over %(most)s characters, or binary data."
            )
            raise Refusal("bad_reply", problem, most=phrases.number(MAX_REPLY_LENGTH))
        return reply

    def _list_added(self, jobs_file: Path) -> None:
        if self.recipe.has_entries:
            raise makes_own_jobs()

        def added() -> Iterator[dict[str, Any]]:
            with jobs_file.open() as lines:
                for job in map(json.loads, lines):
                    yield job | {"files": job["files"].items()}

        sources.list_jobs(self.listing, added(), hook_files.Taker(self.intake, self._keep_alive))
        # The hook has split what these parameters name, so jobs get it only if they ask for it.
        self.recipe.file_params = [
            name for name in self.recipe.file_params if name in self.rules.placeholders
        ]
