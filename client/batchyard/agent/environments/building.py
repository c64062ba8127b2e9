"""One build, with the server's say on its versions.

No host waits for another to resolve them. The first to report sets them, and a host that has
meanwhile come to others builds again.
"""

import logging
from contextlib import suppress
from pathlib import Path

from batchyard.agent.environments import diagnosis
from batchyard.agent.environments.indexes import Indexes
from batchyard.agent.environments.installing import Installer
from batchyard.agent.environments.ready import Activation
from batchyard.agent.environments.tools import Tools
from batchyard.agent.environments.workshop import OverLimit, StepFailed, Workshop
from batchyard.agent.errors import Abandoned, Failed, Refused, Unavailable
from batchyard.agent.runners.base import Job
from batchyard.agent.runners.sandbox import Sandbox
from batchyard.agent.server import Server, backoff
from batchyard.blueprints import BuildFailure, BuildOrder, BuildReport
from batchyard.wire import Outcome

log = logging.getLogger(__name__)


class Build:
    def __init__(self, job: Job, server: Server, tools: Tools, sandbox: Sandbox | None) -> None:
        self._job = job
        self._server = server
        self._tools = tools
        self._sandbox = sandbox

    def run(self, folder: Path, prefix: str, size_limit: int) -> tuple[Activation, int]:
        """Fill ``folder``, and say with how much. After a failure the job goes back."""
        order, batch = self._tell(BuildReport()), self._job.assignment.batch
        if not order.blueprint or order.blueprint.kind not in self._tools.kinds:
            raise Failed(Outcome.RETURNED, "")
        log.info("Building the environment of batch %s.", batch)
        indexes = Indexes.of_host(self._tools.micromamba if order.blueprint.dependencies else None)
        shown = [*self._tools.paths, *indexes.paths]
        try:
            workshop = Workshop(
                self._job, folder, prefix, size_limit, self._sandbox, shown, self._keep_alive
            )
            return self._settle(Installer(workshop, self._tools, indexes, order.blueprint), order)
        except StepFailed:
            failure = diagnosis.of(workshop.end_of_log())
        except Refused as refusal:
            failure = BuildFailure(str(refusal))
        except (OverLimit, OSError) as error:
            failure = BuildFailure(str(error), own_trouble=True)
        log.warning("The environment of batch %s was not built. Its page has the log.", batch)
        with suppress(Refused):
            self._tell(BuildReport(failure=failure))
        raise Failed(Outcome.RETURNED, "")

    def _settle(self, installer: Installer, order: BuildOrder) -> tuple[Activation, int]:
        while True:
            built, activation = installer.install(order.pins), installer.activation()
            size = installer.workshop.size()
            answer = self._tell(BuildReport(built=built))
            if answer.accepted:
                return activation, size
            if answer.pins == order.pins:
                raise Refused(409, "The tools installed other versions than those that are locked.")
            order = answer

    def _keep_alive(self) -> None:
        with suppress(Unavailable):
            if not self._server.build(self._job.attempt.id, BuildReport()).blueprint:
                raise Failed(Outcome.RETURNED, "")

    def _tell(self, report: BuildReport) -> BuildOrder:
        for pause in backoff(longest=5):
            try:
                return self._server.build(self._job.attempt.id, report)
            except Unavailable as error:
                if isinstance(error, Refused) and (report.built or report.failure):
                    raise
            if self._job.attempt.cancelled.wait(pause):
                break
        raise Abandoned
