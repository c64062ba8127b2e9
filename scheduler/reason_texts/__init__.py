"""The sentence for each code of `scheduler.reasons`."""

from scheduler.reason_texts import (
    attempts,
    broadcasts,
    environments,
    history,
    hosts,
    jobs,
    pipelines,
    preparing,
    steps,
    waiting,
)

_SUBJECTS = (
    *(preparing, waiting, jobs, hosts, attempts, history),
    *(steps, environments, broadcasts, pipelines),
)
TEXTS = {code: text for subject in _SUBJECTS for code, text in subject.TEXTS.items()}
