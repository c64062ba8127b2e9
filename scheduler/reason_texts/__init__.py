"""The sentence for each code of `scheduler.reasons`."""

from scheduler.reason_texts import (
    attempts,
    environments,
    history,
    hosts,
    jobs,
    preparing,
    staging,
    steps,
    waiting,
)

TEXTS = preparing.TEXTS | waiting.TEXTS | jobs.TEXTS | hosts.TEXTS | attempts.TEXTS | history.TEXTS
TEXTS |= steps.TEXTS | staging.TEXTS
TEXTS |= environments.TEXTS
