"""Telling which failures are alike, from how they ended and what they last said."""

import hashlib
import re
import signal
from pathlib import PurePosixPath

from django.utils import translation

from scheduler import phrases
from scheduler.batches.models import Job
from scheduler.reasons import Reason

TAIL_BYTES = 8192
"""How much of the end of stderr is looked at."""
MAX_LINE = 300
HOLDS = (
    *("over_time", "over_pool_time", "no_checkpoint", "bad_checkpoint"),
    *("over_memory", "over_disk"),
)
"""The reasons for which a job is held. Each is one cause, whatever the job used."""
BYSTANDER = "other_stage_failed"

ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f]")
"""Colour codes and other control characters, which are for a terminal."""
# What runtimes print after the error itself.
_TRAILER = re.compile(
    r"""\s+at\s | \s*\.\.\.\ \d+\ more | \s*\#\d+\s      # Stack frames.
      | Execution\ halted | Calls:\                       # R
      | note:\ run\ with | Node\.js\ v | exit\ status\ \d | g?make\S*:\ \*\*\*.*Error\ \d
      | [\W\d]*$                                          # No word at all.
    """,
    re.VERBOSE,
)
# What differs from job to job: paths, file names, dates, and any word with a digit in it.
_PARTICULAR = re.compile(
    r"""(?<!\w)(['"])[^'"]*(?:/|\.[a-z]{1,5})[^'"]*\1
      | \S*(?:/|\d|\w\.[a-z]{1,5}\b)\S*
      | \b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\ [A-Z][a-z]{2}\b
    """,
    re.VERBOSE | re.ASCII,
)


def explains_itself(exit_code: int | None) -> bool:
    """Whether stderr may say why it ended. A job that is killed is cut off at any old line."""
    return exit_code is not None and (exit_code > 0 or exit_code == -signal.SIGABRT)


def telling_line(stderr: bytes) -> str:
    """The last line that says something."""
    lines = ESCAPES.sub("", stderr.decode(errors="replace")).splitlines()
    return next((line for line in lines[::-1] if not _TRAILER.match(line)), "").strip()[:MAX_LINE]


def is_bystander(job: Job) -> bool:
    """It has failed only because another stage of its pipeline did."""
    return (job.reason or {}).get("code") == BYSTANDER


def key(reason: Reason, line: str = "", job: Job | None = None) -> str:
    """A short name, the same for failures that differ only in numbers, paths or the job's names."""
    if reason.get("code") in HOLDS:
        return reason["code"]
    own = _own_words(job) if job else []
    with translation.override(None):
        values = [phrases.worded(value) for name, value in sorted(reason.items()) if name != "code"]
    parts = [_pattern(v, own) if isinstance(v, str) else v for v in [*values, line]]
    return hashlib.sha256(ascii([reason["code"], *parts]).encode()).hexdigest()[:12]


def _own_words(job: Job) -> list[str]:
    values = (value for value in job.params.values() if isinstance(value, str) and len(value) > 2)
    words = {job.name, PurePosixPath(job.name).stem, *values}
    return sorted(filter(None, words), key=lambda word: (-len(word), word))


def _pattern(text: str, own: list[str]) -> str:
    text = text[:MAX_LINE]
    for word in own:
        if word in text and not word.isdecimal():
            text = re.sub(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", "0", text)
    # Chinese has no spaces, so a sentence with a number in it would count as one word.
    text = re.sub(r"([\u3000-\u9fff]+)", r" \1 ", text)
    return " ".join(re.findall(r"\w+", _PARTICULAR.sub(" ", text)))
