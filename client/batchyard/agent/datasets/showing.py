"""Datasets in a job's folder: a mount where the job is isolated, and otherwise a link."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from batchyard.agent.attempt import Task
from batchyard.agent.datasets.folders import Folder
from batchyard.agent.datasets.store import Datasets
from batchyard.agent.datasets.trees import Tree
from batchyard.agent.errors import Failed, readable
from batchyard.agent.runners import Runners
from batchyard.wire import Outcome, RunnerName

log = logging.getLogger(__name__)


class Showing:
    def __init__(self, datasets: Datasets, runners: Runners) -> None:
        self._datasets, self._runners = datasets, runners
        self._lock = threading.Lock()
        self._has_company: dict[Task, bool] = {}

    @contextmanager
    def to(self, task: Task) -> Iterator[None]:
        """Fill in ``task.datasets``, and see afterwards whether they are still sound."""
        folders = {
            wanted.name: task.held.enter_context(self._datasets.use(task.attempt, wanted))
            for wanted in task.assignment.datasets
        }
        if not folders:
            yield
            return
        task.datasets = {name: folder.path for name, folder in folders.items()}
        with self._lock:
            company = bool(self._has_company)
            self._has_company = dict.fromkeys([*self._has_company, task], company)
        try:
            yield
        finally:
            self._look_back(task, folders)

    def lay_out(self, task: Task) -> None:
        """Neither kind of entry leads anywhere when outputs are gathered or disk is measured."""
        for name, source in task.datasets.items():
            entry = task.attempt.job_folder / name
            try:
                entry.symlink_to(source) if self._is_plain(task) else entry.mkdir()
            except FileExistsError:
                why = f"{name}: two files or folders have this name"
                raise Failed(Outcome.NOT_STARTED, why) from None

    def _look_back(self, task: Task, folders: Mapping[str, Folder]) -> None:
        """After damage, only a job that was alone, and so did it itself, keeps its result."""
        is_plain = self._is_plain(task)
        damages = {name: folder.check(was_writable=is_plain) for name, folder in folders.items()}
        with self._lock:
            is_alone = not self._has_company.pop(task)
        for name in filter(damages.get, damages):
            detail = f"In the dataset {name}, {damages[name]} while the job ran"
            if not (is_plain and is_alone and isinstance(folders[name], Tree)):
                raise Failed(Outcome.HOST_ERROR, detail)
            log.warning("Attempt %s: %s.", task.attempt.id, readable(detail))

    def _is_plain(self, task: Task) -> bool:
        return self._runners.choose(task.assignment).name is RunnerName.PLAIN
