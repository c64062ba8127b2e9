"""Saves. The files that stages deliver wait among their attempts' outputs, and become parts."""

from batchyard import wire
from batchyard.stages import Passed
from scheduler import phrases
from scheduler.batches import jobs
from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.recipes import Entry
from scheduler.database.sets import chunked
from scheduler.dispatch import attempts, declared, inline
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.models import Attempt, Output
from scheduler.errors import Refusal, TooLarge
from scheduler.files import disk
from scheduler.files.names import Layout, check_path
from scheduler.files.refs import FileRef
from scheduler.phrases import gettext as _
from scheduler.pipelines import ports
from scheduler.pipelines.gangs import Gang
from scheduler.pipelines.models import Delivered, Station
from scheduler.site.models import SiteSettings


def begin(gang: Gang, *, hold: bool = False) -> None:
    gang.pipeline.saving, gang.pipeline.holding = True, hold


def deliver(
    gang: Gang, station: Station, attempt: Attempt, passed: Passed, *, crashed: bool
) -> None:
    """Take a stage's share of the save that is under way, or else change nothing."""
    if len(passed.marks) != len(ports.outlets(gang.graph, station.number)):
        raise Refusal("invalid", _("A stage gives one mark for each stream that it writes."))
    files = _results_among(passed.files, attempt)
    sent = {(o.kind, o.name, o.sha256, o.size): o for o in gang.results_at(station)}
    named = {(*place, file.sha256, file.size): file for place, file in files.items()}
    new = [_inline(key[0], key[1], file) for key, file in named.items() if key not in sent]
    disk.require_room(sum(output.size for output in new))
    for key in sent.keys() - named:
        gang.books.drop_output(attempt, sent[key])
    for output in new:
        gang.books.add_output(attempt, output)
    gang.books.save_attempts()
    kept = [output.pk for output in gang.results_at(station)]
    station.delivery = Delivered(passed.marks, kept, crashed)


def _results_among(
    files: list[wire.OutputFile], attempt: Attempt
) -> dict[tuple[str, str], wire.OutputFile]:
    """By kind and name. Each kind may be as large as a job's outputs."""
    outputs = {file.name: file for file in files if file.kind == wire.FileKind.OUTPUT}
    printed = [file for file in files if file.kind == wire.FileKind.STDOUT and file.size][-1:]
    limit = SiteSettings.load().max_output_bytes
    size = max(sum(file.size for file in kind) for kind in (outputs.values(), printed))
    if len(outputs) > wire.MAX_OUTPUT_FILES or size > limit:
        text = _("Between two saves a stage can write at most %(files)d files and %(limit)s.")
        raise TooLarge("too_large", text, files=wire.MAX_OUTPUT_FILES, limit=phrases.size(limit))
    patterns = attempt.job.batch.plan.recipe.outputs_of(attempt.job.params)
    for name in outputs:
        if not declared.allows(patterns, check_path(name)):
            raise Refusal("bad_name", _("“%(name)s” is not among the stage's outputs."), name=name)
    Layout([FileRef(name, file.sha256, file.size) for name, file in outputs.items()])
    named = [*outputs.items(), *(("", file) for file in printed)]
    return {(file.kind.value, name): file for name, file in named}


def _inline(kind: str, name: str, file: wire.OutputFile) -> Output:
    content = inline.content_of(file, name or kind)
    return Output(kind=kind, name=name, executable=file.executable, **content)


def is_intact(gang: Gang) -> bool:
    """An attempt that is given up for lost loses its files, even if its host then comes back."""
    return all(
        {output.pk for output in gang.results_at(station)}.issuperset(station.delivery.outputs)
        for station in gang.stations
        if station.delivery and station.delivery.outputs
    )


def commit(gang: Gang) -> None:
    """Every stage has delivered. From now on, a new run begins here."""
    pipeline = gang.pipeline
    pipeline.saved += 1
    # Were such a save to give their tries back, live sources could go on crashing for ever.
    follows_crash = any(station.delivery and station.delivery.crashed for station in gang.stations)
    for station in gang.stations:
        delivery, attempt = station.delivery, gang.attempt_at(station)
        assert delivery
        assert attempt
        if delivery.outputs:
            _make_part(gang, attempt, delivery.outputs)
        station.marks, station.delivery, station.has_saved = delivery.marks, None, True
        if not (follows_crash and station.stage.live):
            station.job.failures = station.job.losses = 0
    pipeline.saved_at, pipeline.saving, pipeline.holding = gang.now, False, False
    pipeline.breaks = []


def _make_part(gang: Gang, maker: Attempt, outputs: list[int]) -> None:
    batch, stage = gang.batch, maker.job
    name = f"{stage.name}-{gang.pipeline.saved:06}"
    jobs.append(batch, [Entry(name, stage.params)], stage.cohort)
    part = batch.jobs.get(index=batch.total - 1)
    attempt = Attempt(
        job=part,
        host_id=maker.host_id,
        request_id=maker.request_id,
        created_at=gang.unsaved_since,
        elapsed_seconds=max((gang.now - gang.unsaved_since).total_seconds(), 0),
        exit_code=0,
    )
    for how in (Move.REPORT, Move.ACCEPT):
        attempts.move(attempt, how, gang.now)
    attempt.save()
    for move in (JobMove.START, JobMove.SUCCEED):
        move_job(part, move)
    part.accepted = attempt
    part.save(update_fields=["state", "sequence", "accepted"])
    for chunk in chunked(outputs):
        Output.objects.filter(pk__in=chunk).update(attempt=attempt)
