"""Giving a job the environment that its batch asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from batchyard.agent.attempt import Task
from batchyard.agent.environments.building import Build
from batchyard.agent.environments.ready import SANDBOX_PREFIX, Activation
from batchyard.agent.environments.store import Store
from batchyard.agent.environments.tools import Tools
from batchyard.agent.errors import Failed
from batchyard.agent.runners import Runners
from batchyard.agent.runners.base import Job
from batchyard.agent.runners.sandbox import Sandbox
from batchyard.agent.server import Server
from batchyard.names import is_sha256
from batchyard.wire import Outcome, RunnerName


@dataclass
class Keeper:
    store: Store
    tools: Tools
    runners: Runners
    server: Server
    new_job: Callable[[Task], Job]

    def provide(self, task: Task) -> None:
        """Set ``task.environment`` before the job starts. It is kept while its process lives."""
        if not (digest := task.assignment.environment):
            return
        if not is_sha256(digest):
            raise Failed(Outcome.NOT_STARTED, f"{digest}: not a safe name for an environment")
        is_sandboxed = self.runners.choose(task.assignment).name is RunnerName.SANDBOX
        prefix = SANDBOX_PREFIX if is_sandboxed else str(self.store.folder_of(digest))

        def build(folder: Path) -> tuple[Activation, int]:
            sandbox = self.runners.working.get(RunnerName.SANDBOX)
            assert isinstance(sandbox, Sandbox | None)
            work = Build(self.new_job(task), self.server, self.tools, sandbox)
            return work.run(folder, prefix, self.store.limit)

        loan = self.store.lend(digest, prefix, build, task.attempt.cancelled)
        task.environment = task.held.enter_context(loan)
        # The owner's limits may have frozen the build, which is not the job's time.
        task.attempt.frozen_at, task.attempt.frozen_seconds = None, 0
