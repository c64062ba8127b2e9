"""Which files a job's patterns of outputs allow, and which they demand."""

from collections.abc import Collection

from batchyard import names
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Client, Pool


def is_enforced(attempt: Attempt) -> bool:
    """The site's own agents apply these rules themselves. Only a checked app doubts them."""
    host = attempt.host
    return host.pool != Pool.HOME or host.client != Client.AGENT or attempt.job.batch.checked


def allows(patterns: Collection[str], name: str) -> bool:
    return name in patterns or any(_names(pattern, name) for pattern in patterns)


def may_be_empty_folders(attempt: Attempt, patterns: list[str]) -> list[str]:
    """A report does not tell these from missing files. An agent has looked, and is believed."""
    if attempt.host.client != Client.AGENT or attempt.job.batch.checked:
        return []
    return [pattern for pattern in patterns if not names.is_glob(pattern)]


def first_missing(
    patterns: list[str], optional: Collection[str], found: Collection[str]
) -> str | None:
    """A pattern that must name one of the files that were ``found``, and does not."""
    for pattern in patterns:
        if pattern in found or pattern in optional:
            continue
        is_folder = pattern.endswith("/") and not names.is_glob(pattern)
        if not is_folder and not any(_names(pattern, name) for name in found):
            return pattern
    return None


def _names(pattern: str, name: str) -> bool:
    if names.is_glob(pattern):
        return names.matches(name, pattern)
    return f"{name}/".startswith(f"{pattern.removesuffix('/')}/")
