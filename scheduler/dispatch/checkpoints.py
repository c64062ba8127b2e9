"""A resumable job's one checkpoint: which attempts get it, and which may replace it."""

from collections.abc import Collection

import msgspec

from batchyard import wire
from scheduler import phrases
from scheduler.batches import placeholders
from scheduler.batches.models import Checkpoint, Job
from scheduler.dispatch import declared, inline
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, CheckpointFile
from scheduler.errors import Refusal, TooLarge
from scheduler.files.names import Layout, check_path
from scheduler.files.refs import FileRef
from scheduler.hosts.models import Pool
from scheduler.phrases import gettext as _
from scheduler.pipelines.models import Station
from scheduler.reasons import Reason, because
from scheduler.site.models import SiteSettings


def patterns_of(job: Job) -> list[str]:
    if not job.batch.is_resumable:
        return []
    return placeholders.fill(job.batch.resumable, job.batch.plan.recipe.params_of(job.params))


def _is_foreign(attempt: Attempt) -> bool:
    return attempt.host.pool == Pool.FOREIGN


def files_for(attempt: Attempt) -> list[FileRef]:
    """A program may run what its checkpoint says, so a stranger's stays among strangers."""
    last = attempt.job.checkpoint
    return last.files if last and (_is_foreign(attempt) or not last.foreign) else []


def was_saved_by(attempt: Attempt) -> bool:
    """A pipeline's last save is its stages' checkpoint."""
    if attempt.job.batch.is_pipeline:
        return Station.objects.filter(attempt=attempt, has_saved=True).exists()
    last = attempt.job.checkpoint
    return last is not None and last.saved_by == attempt.pk


def going_on(attempt: Attempt) -> Reason:
    """For an attempt that was stopped, and whose job does not start again from nothing."""
    if attempt.job.batch.is_pipeline:
        return because("stage_goes_on")
    if not attempt.elapsed_seconds:  # An agent that was killed cannot tell.
        return because("job_goes_on")
    return because("moved_on", used_seconds=attempt.elapsed_seconds)


def may_replace(attempt: Attempt) -> bool:
    """Only an attempt that has gone on from the checkpoint is sure to be further."""
    if not (last := attempt.job.checkpoint) or last.saved_by == attempt.pk:
        return True
    if last.foreign != _is_foreign(attempt):
        # The site's own hosts would have to begin again each time that a foreign one had saved.
        return last.foreign
    return attempt.pk > last.newest_attempt


def check_name(job: Job, name: str) -> None:
    if not declared.allows(patterns_of(job), check_path(name)):
        text = _("“%(name)s” is not among the files that “resumable” names.")
        raise Refusal("bad_name", text, name=name)


def check_size(sizes: Collection[int], site: SiteSettings) -> None:
    if len(sizes) > wire.MAX_CHECKPOINT_FILES or sum(sizes) > site.max_output_bytes:
        text = _("A checkpoint can have at most %(files)d files and %(limit)s.")
        limit = phrases.size(site.max_output_bytes)
        raise TooLarge("too_large", text, files=wire.MAX_CHECKPOINT_FILES, limit=limit)


def replace(
    books: Books, attempt: Attempt, files: list[wire.OutputFile], site: SiteSettings
) -> None:
    """Make these files the job's checkpoint, or else change nothing. It `may_replace` that."""
    job = attempt.job
    books.load_plans([job.batch_id])
    check_size([file.size for file in files], site)
    by_name = {file.name: file for file in files}
    for name in by_name:
        check_name(job, name)
    refs = [FileRef(name, f.sha256, f.size, f.executable) for name, f in sorted(by_name.items())]
    Layout(refs)
    if not refs or refs == files_for(attempt):
        return
    rows = list(job.checkpoint_files.defer("data"))
    mine = [row for row in rows if row.sender_id in (None, attempt.pk)]
    stored = {(r.name, r.sha256, r.size): r for r in mine}
    wanted = [stored.get((f.name, f.sha256, f.size)) or _new(job, f) for f in by_name.values()]

    kept = {row.pk for row in wanted if row.pk}
    books.drop_checkpoint_files(job.batch, [row for row in mine if row.pk not in kept])
    job.checkpoint_files.filter(pk__in=kept).update(sender=None)
    books.add_checkpoint_files(job.batch, [row for row in wanted if not row.pk])
    newest = max(other.pk for other in books.attempts_of(job))
    checkpoint = Checkpoint(refs, attempt.pk, newest, _is_foreign(attempt))
    job.stored_checkpoint = msgspec.to_builtins(checkpoint)
    job.losses = 0  # A job of weeks may meet any number, so long as it gets on between them.
    books.changed(attempt)


def _new(job: Job, file: wire.OutputFile) -> CheckpointFile:
    return CheckpointFile(job=job, name=file.name, **inline.content_of(file, file.name))
