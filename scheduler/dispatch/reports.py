"""Taking in what a host says about attempts that have ended. Each is judged on its own."""

import math
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from batchyard import names, wire
from batchyard.wire import Outcome
from scheduler.batches import causes
from scheduler.batches.recipes import Recipe
from scheduler.database import instances
from scheduler.dispatch import checkpoints, declared, inline, outcomes, overruns, queries
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState, Output, OutputKind
from scheduler.errors import Refusal
from scheduler.files.names import folders_of
from scheduler.phrases import gettext as _
from scheduler.pipelines import queries as pipelines
from scheduler.reasons import Reason, because
from scheduler.site.models import SiteSettings

_FINAL = (Outcome.TOO_MANY_OUTPUTS, Outcome.BAD_OUTPUT_NAME)
_STOPPED = (Outcome.INTERRUPTED, Outcome.OVER_TIME)
_NOT_HEARD = (AttemptState.LOST, AttemptState.CANCELLED)

Place = tuple[str, str]  # A kind and a name.


@dataclass(slots=True)
class Checked:
    """A report, with all that can be found out about it before anything is locked."""

    report: wire.Report
    outcome: Outcome
    detail: str
    kept: dict[Place, wire.OutputFile]
    outputs: dict[Place, Output] = field(default_factory=dict)  # Those of them that came inline,
    faults: dict[Place, Refusal] = field(default_factory=dict)  # unless they cannot be stored.

    @property
    def succeeded(self) -> bool:
        return self.outcome == Outcome.EXITED and self.report.exit_code == 0

    def keep_outputs(self, wanted: Collection[str]) -> None:
        """And the logs."""
        files = self.kept.items()
        self.kept = {p: f for p, f in files if f.kind != wire.FileKind.OUTPUT or f.name in wanted}


def check(report: wire.Report, site: SiteSettings) -> Checked:
    outcome, detail = _breach(report.files, site) or (report.outcome, report.detail)
    files = {_place(file): file for file in report.files if file.kind != wire.FileKind.CHECKPOINT}
    checked = Checked(report, outcome, detail, files)
    if not checked.succeeded:
        checked.keep_outputs(())
    for place, file in checked.kept.items():
        try:
            if file.data is not None:
                checked.outputs[place] = _inline_output(place, file)
        except Refusal as refusal:
            checked.faults[place] = refusal
    return checked


def take(
    books: Books,
    reports: list[Checked],
    attempts: dict[str, Attempt],
    site: SiteSettings,
    reply: wire.SyncReply,
) -> None:
    """Apply the reports on ``attempts``, which are this host's, and put a verdict on each."""
    keys = [checked.report.attempt for checked in reports]
    uploads = _uploads([attempts[key].id for key in keys if key in attempts])
    _hold_to_recipes(books, reports, attempts, site)
    for key, checked in zip(keys, reports, strict=True):
        attempt = attempts.get(key)
        if not attempt or attempt.state in _NOT_HEARD:
            reply.refused.append(key)
        elif attempt.state != AttemptState.RUNNING:
            reply.accepted.append(key)  # A repeat: the first reply was lost.
        elif _apply(books, attempt, checked, uploads[attempt.id], site):
            reply.accepted.append(key)
        else:
            reply.incomplete.append(key)


def _hold_to_recipes(
    books: Books, reports: list[Checked], attempts: dict[str, Attempt], site: SiteSettings
) -> None:
    """A success keeps only the outputs that its job declares, and must have those."""
    successes = ((each, attempts.get(each.report.attempt)) for each in reports if each.succeeded)
    held = [(each, one) for each, one in successes if one and declared.is_enforced(one)]
    books.load_plans({attempt.job.batch_id for _each, attempt in held})
    for checked, attempt in held:
        recipe = attempt.job.batch.plan.recipe
        patterns = recipe.outputs_of(attempt.job.params)
        sizes = {
            file.name: file.size
            for file in checked.kept.values()
            if file.kind == wire.FileKind.OUTPUT and declared.allows(patterns, file.name)
        }
        optional = [*recipe.optional_outputs, *declared.may_be_empty_folders(attempt, patterns)]
        optional += patterns if recipe.graph else []  # The last save may have taken them.
        missing = declared.first_missing(patterns, optional, sizes)
        if breach := _breach_of_recipe(sizes, missing, recipe, site):
            checked.outcome, checked.detail = breach
        checked.keep_outputs(() if breach else sizes)


def _breach_of_recipe(
    sizes: dict[str, int], missing: str | None, recipe: Recipe, site: SiteSettings
) -> tuple[Outcome, str] | None:
    if missing is not None:
        return Outcome.OUTPUT_MISSING, missing
    if sum(sizes.values()) > recipe.output_limit(site.max_output_bytes):
        return Outcome.OUTPUT_TOO_LARGE, max(sizes, key=sizes.__getitem__)
    if both := [folder for name in sizes for folder in folders_of(name) if folder in sizes]:
        return Outcome.BAD_OUTPUT_NAME, both[0]
    return None


def _uploads(attempts: list[int]) -> dict[int, dict[Place, Output]]:
    uploads: dict[int, dict[Place, Output]] = defaultdict(dict)
    for output in queries.outputs_of(attempts) if attempts else []:
        uploads[output.attempt_id][output.kind, output.name] = output
    return uploads


def _apply(
    books: Books,
    attempt: Attempt,
    checked: Checked,
    uploaded: dict[Place, Output],
    site: SiteSettings,
) -> bool:
    """End the attempt, unless a file that is to be kept has yet to be sent."""
    report, outcome, detail, kept = checked.report, checked.outcome, checked.detail, checked.kept
    new = {p: f for p, f in kept.items() if not _same(f, uploaded.get(p))} if uploaded else kept
    if any(file.data is None for file in new.values()):
        return False
    try:
        detail = _save_checkpoint(books, attempt, checked, site) or detail
    except inline.Incomplete:
        return False
    if fault := _fault_of_host(attempt, checked, new):
        outcome, detail = Outcome.HOST_ERROR, fault
    else:
        for place in new:
            books.add_output(attempt, checked.outputs[place])
        # The report has the last word: an upload that it replaces or leaves out is no result.
        for place, output in uploaded.items():
            if place in new or (
                checked.succeeded and attempt.is_result(output.kind) and place not in kept
            ):
                books.drop_output(attempt, output)

    code, seconds = report.exit_code, report.elapsed_seconds
    attempt.exit_code = code if code is not None and abs(code) < 2**31 else None
    attempt.elapsed_seconds = round(max(seconds, 0), 4) if math.isfinite(seconds) else None
    attempt.load_seconds = round(min(max(0, report.load_seconds), attempt.elapsed_seconds or 0), 4)
    peak = report.peak_memory_bytes
    attempt.peak_memory_bytes = peak if peak and 0 < peak < 2**63 else None
    if outcome == Outcome.EXITED and causes.explains_itself(attempt.exit_code):
        attempt.error_line = causes.telling_line(_end_of_stderr(new, uploaded))
    if outcome == Outcome.EXITED and attempt.exit_code == 0:
        outcomes.succeed(books, attempt, kept.values())
    elif outcome in overruns.LIMITS:
        overruns.take(books, attempt, report, detail, site.rules)
    else:
        _end(books, attempt, outcome, detail, site)
    return True


def _fault_of_host(attempt: Attempt, checked: Checked, new: Collection[Place]) -> str:
    if faults := [fault for place, fault in checked.faults.items() if place in new]:
        return faults[0].phrase
    if checked.succeeded and attempt.job.batch.is_pipeline and not pipelines.is_released(attempt):
        # It would be left out of later runs, in which other stages may need its items.
        return _("It ended the stage before the pipeline was through with it.")
    return ""


def _save_checkpoint(books: Books, attempt: Attempt, checked: Checked, site: SiteSettings) -> str:
    """Returns what is wrong with one that is refused, which does not hold up its report."""
    if checked.outcome not in _STOPPED or not checkpoints.may_replace(attempt):
        return ""
    try:
        if files := [f for f in checked.report.files if f.kind == wire.FileKind.CHECKPOINT]:
            checkpoints.replace(books, attempt, files, site)
    except inline.Incomplete:
        raise
    except Refusal as refusal:
        return refusal.phrase
    return ""


def _end_of_stderr(new: dict[Place, wire.OutputFile], uploaded: dict[Place, Output]) -> bytes:
    place = (OutputKind.STDERR.value, "")
    if place in new:
        return (new[place].data or b"")[-causes.TAIL_BYTES :]
    with suppress(KeyError, OSError):  # A log that cannot be read must not hold up the report.
        log = uploaded[place]
        return b"".join(log.chunks(max(log.size - causes.TAIL_BYTES, 0)))
    return b""


def _end(books: Books, attempt: Attempt, outcome: Outcome, detail: str, site: SiteSettings) -> None:
    if outcome == Outcome.RETURNED:
        outcomes.take_back(books, attempt)
    elif outcome == Outcome.INTERRUPTED and checkpoints.was_saved_by(attempt):
        outcomes.move_on(books, attempt, checkpoints.going_on(attempt), split=attempt.to_split)
    elif outcome in (Outcome.HOST_ERROR, Outcome.INTERRUPTED):
        outcomes.lose(books, attempt, Move.INTERRUPT, because(outcome.value, detail=detail))
    elif outcome == Outcome.OUTPUT_TOO_LARGE:
        books.load_plans([batch_id := attempt.job.batch_id])
        limit = books.batches[batch_id].plan.recipe.output_limit(site.max_output_bytes)
        reason = because(outcome.value, detail=detail, limit_bytes=limit)
        outcomes.fail(books, attempt, reason, final=True)
    else:
        reason = _failure(outcome, attempt.exit_code, detail)
        outcomes.fail(books, attempt, reason, final=outcome in _FINAL)


def _place(file: wire.OutputFile) -> Place:
    return file.kind.value, file.name if file.kind == wire.FileKind.OUTPUT else ""


def _same(file: wire.OutputFile, stored: Output | None) -> bool:
    return stored is not None and (stored.sha256, stored.size) == (file.sha256, file.size)


def _breach(files: list[wire.OutputFile], site: SiteSettings) -> tuple[Outcome, str] | None:
    """The agent checks these too, but the limits must hold whatever a host sends."""
    outputs = [file for file in files if file.kind == wire.FileKind.OUTPUT]
    if len(outputs) > wire.MAX_OUTPUT_FILES:
        return Outcome.TOO_MANY_OUTPUTS, ""
    if bad := [file.name for file in outputs if names.path_fault(file.name)]:
        return Outcome.BAD_OUTPUT_NAME, bad[0]
    if sum(file.size for file in outputs) > site.max_output_bytes:
        return Outcome.OUTPUT_TOO_LARGE, max(outputs, key=lambda file: file.size).name
    return None


def _inline_output(place: Place, file: wire.OutputFile) -> Output:
    kind, name = place
    content = inline.content_of(file, name or kind)
    return instances.new(Output, kind=kind, name=name, executable=file.executable, **content)


def _failure(outcome: Outcome, code: int | None, detail: str) -> Reason:
    match outcome:
        case Outcome.EXITED if code is not None and code < 0:
            return because("signal", signal=-code)
        case Outcome.EXITED:
            return because("exit_status", status=code or 255)
        case Outcome.TOO_MANY_OUTPUTS:
            return because(outcome.value, limit=wire.MAX_OUTPUT_FILES)
    return because(outcome.value, detail=detail)
