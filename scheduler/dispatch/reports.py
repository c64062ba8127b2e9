"""Taking in what a host says about attempts that have ended. Each is judged on its own."""

import math
from collections.abc import Iterator

from batchyard import names, wire
from batchyard.wire import Outcome
from scheduler.dispatch import outcomes
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState, Output
from scheduler.files.staging import Checksums
from scheduler.reasons import Reason, because
from scheduler.site.models import SiteSettings

_FINAL = (Outcome.OUTPUT_TOO_LARGE, Outcome.TOO_MANY_OUTPUTS, Outcome.BAD_OUTPUT_NAME)
_NOT_HEARD = (AttemptState.LOST, AttemptState.CANCELLED)

Place = tuple[int, str, str]  # An attempt, a kind and a name.


def take(
    books: Books,
    reports: list[wire.Report],
    attempts: dict[str, Attempt],
    site: SiteSettings,
    reply: wire.SyncReply,
) -> None:
    """Apply the reports on ``attempts``, which are this host's, and put a verdict on each."""
    uploaded = _uploaded([attempts[r.attempt] for r in reports if _has_uploads(r, attempts)])
    for report in reports:
        attempt = attempts.get(report.attempt)
        if not attempt or attempt.state in _NOT_HEARD:
            reply.refused.append(report.attempt)
        elif attempt.state != AttemptState.RUNNING:
            reply.accepted.append(report.attempt)  # A repeat: the first reply was lost.
        elif any(
            file.data is None and uploaded.get(_place(attempt, file)) != (file.sha256, file.size)
            for file in report.files
        ):
            reply.incomplete.append(report.attempt)
        else:
            _apply(books, attempt, report, uploaded, site)
            reply.accepted.append(report.attempt)


def _has_uploads(report: wire.Report, attempts: dict[str, Attempt]) -> bool:
    # Even inline files may have been PUT by an earlier try, and must not be stored twice.
    return report.attempt in attempts and bool(report.files)


def _uploaded(attempts: list[Attempt]) -> dict[Place, tuple[str, int]]:
    rows = Output.objects.filter(attempt__in=attempts)
    values = rows.values_list("attempt", "kind", "name", "sha256", "size")
    return {(attempt, kind, name): (sha256, size) for attempt, kind, name, sha256, size in values}


def _place(attempt: Attempt, file: wire.OutputFile) -> Place:
    return attempt.pk, file.kind.value, file.name if file.kind == wire.FileKind.OUTPUT else ""


def _apply(
    books: Books,
    attempt: Attempt,
    report: wire.Report,
    uploaded: dict[Place, tuple[str, int]],
    site: SiteSettings,
) -> None:
    code, seconds = report.exit_code, report.elapsed_seconds
    attempt.exit_code = code if code is not None and abs(code) < 2**31 else None
    attempt.elapsed_seconds = max(seconds, 0) if math.isfinite(seconds) else None
    files = {_place(attempt, file): file for file in report.files}
    outcome, detail = _breach(list(files.values()), site) or (report.outcome, report.detail)
    inline = {place: file for place, file in files.items() if place not in uploaded}
    try:
        books.add_outputs(list(_rows(attempt, inline, logs_only=outcome in _FINAL)))
    except ValueError as error:
        outcome, detail = Outcome.HOST_ERROR, str(error)

    if outcome == Outcome.EXITED and code == 0:
        outcomes.succeed(books, attempt)
    elif outcome == Outcome.RETURNED:
        outcomes.take_back(books, attempt)
    elif outcome in (Outcome.HOST_ERROR, Outcome.INTERRUPTED):
        outcomes.lose(books, attempt, Move.INTERRUPT, because(outcome.value, detail=detail))
    else:
        reason = _failure(outcome, attempt.exit_code, detail, site)
        outcomes.fail(books, attempt, reason, final=outcome in _FINAL)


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


def _rows(
    attempt: Attempt, files: dict[Place, wire.OutputFile], *, logs_only: bool
) -> Iterator[Output]:
    for (_, kind, name), file in files.items():
        if logs_only and file.kind == wire.FileKind.OUTPUT:
            continue
        content = Checksums([file.data or b""]).fields()
        if (content["sha256"], content["size"]) != (file.sha256, file.size):
            raise ValueError(f"{name or kind} does not match its checksum")
        if file.size >= wire.INLINE_BYTES:
            raise ValueError(f"{name or kind} is too large to send inline")
        content |= {"data": file.data, "executable": file.executable}
        yield Output(attempt=attempt, kind=kind, name=name, **content)


def _failure(outcome: Outcome, code: int | None, detail: str, site: SiteSettings) -> Reason:
    match outcome:
        case Outcome.EXITED if code is not None and code < 0:
            return because("signal", signal=-code)
        case Outcome.EXITED:
            return because("exit_status", status=code or 255)
        case Outcome.OUTPUT_TOO_LARGE:
            return because(outcome.value, detail=detail, limit_bytes=site.max_output_bytes)
        case Outcome.TOO_MANY_OUTPUTS:
            return because(outcome.value, limit=wire.MAX_OUTPUT_FILES)
    return because(outcome.value, detail=detail)
