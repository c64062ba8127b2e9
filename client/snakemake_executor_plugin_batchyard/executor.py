"""A run of Snakemake as one open batch, with a round for each set of like jobs that is ready."""

import os
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import AbstractExecutor, SubmittedJobInfo

from batchyard.sdk import credentials
from batchyard.sdk.client import Client
from batchyard.sdk.errors import BatchyardError, explaining_file_errors
from batchyard.sdk.open_batch import OpenBatch
from batchyard.sdk.patience import patiently
from batchyard.sdk.results import Result
from snakemake_executor_plugin_batchyard import delivery, unsupported
from snakemake_executor_plugin_batchyard.parcels import SCRIPT, Parcel
from snakemake_executor_plugin_batchyard.sending import Sender
from snakemake_executor_plugin_batchyard.steps import RESULTS
from snakemake_executor_plugin_batchyard.watching import Watcher

ROUND_JOBS = 100
DOWNLOADS = 4
SHOWN_LINES = 40
SHORTEST_SECRET = 8
"""A shorter value would be found in commands by chance."""


class Executor(AbstractExecutor):
    """Not a ``RemoteExecutor``, which polls for results, and starts Snakemake for every job."""

    workflow: Any

    def __init__(self, workflow: Any, logger: Any) -> None:
        super().__init__(workflow, logger)
        unsupported.check_workflow(workflow)
        self._settings = workflow.executor_settings
        try:
            self._client = Client()
        except BatchyardError as error:
            raise WorkflowError(error.detail) from None
        self._variables, self._secrets = _variables(workflow)
        self._batch: OpenBatch | None = None
        self._under_way: dict[str, Parcel] = {}
        self._times_sent: Counter[str] = Counter()
        self._downloads = ThreadPoolExecutor(DOWNLOADS)

    def run_job(self, job: Any) -> None:
        self.run_jobs([job])

    def run_jobs(self, jobs: list[Any]) -> None:
        batch = self._batch or self._open()
        rounds: dict[object, list[Parcel]] = defaultdict(list)
        for job in jobs:
            self.run_job_pre(job)
            try:
                parcel = self._pack(job)
            except (WorkflowError, BatchyardError) as error:
                self.report_job_error(SubmittedJobInfo(job), msg=str(error))
            else:
                rounds[tuple(parcel.needs.items())].append(parcel)
        for parcels in rounds.values():
            for start in range(0, len(parcels), ROUND_JOBS):
                self._send(batch, parcels[start : start + ROUND_JOBS])

    @explaining_file_errors()
    def _pack(self, job: Any) -> Parcel:
        parcel = Parcel(job, self._settings, self._variables)
        parcel.refuse_secrets(self._secrets)
        # Not by its attempt: a job whose temp() file is needed after all runs again as the first.
        self._times_sent[parcel.name] += 1
        if (times := self._times_sent[parcel.name]) > 1:
            parcel.name += f"-try-{times}"
        for each in parcel.jobs:
            self.workflow.async_run(each.check_protected_output())
            self.workflow.async_run(each.remove_existing_output())
        return parcel

    def _send(self, batch: OpenBatch, parcels: list[Parcel]) -> None:
        """A result may come before the reply, so the jobs are noted first."""
        for parcel in parcels:
            self.report_job_submission(SubmittedJobInfo(parcel.job))
            parcel.job.register(external_jobid=f"{batch.id} {parcel.name}")
            self._under_way[parcel.name] = parcel
        try:
            self._sender.send(parcels)
        except BatchyardError as error:
            for parcel in parcels:
                self._fail(parcel.name, f"Batchyard did not take the job. {error}")

    def _open(self) -> OpenBatch:
        keys: dict[str, Any] = {
            "command": ["bash", "-c", f". {SCRIPT}"],
            "outputs": [f"{RESULTS}/"],
            "adaptive": False,
        }
        try:
            batch = self._batch = self._client.open(**keys, **self._settings.batch_keys())
        except BatchyardError as error:
            raise WorkflowError(f"Batchyard did not take the batch. {error}") from None
        self.logger.info(f"Batchyard runs this as batch {batch.id}: {self._page}")
        self._sender = Sender(batch)
        self._watcher = Watcher(
            batch,
            on_result=lambda result: self._downloads.submit(self._take, result),
            on_cancelled=lambda name: self._fail(name, "It was cancelled on Batchyard."),
            on_waiting=self.logger.info,
            on_fault=lambda error: self.workflow.scheduler.executor_error_callback(
                WorkflowError(str(error))
            ),
        )
        return batch

    @property
    def _page(self) -> str:
        assert self._batch
        return f"{self._client.url}/batches/{self._batch.id}/"

    def _take(self, result: Result) -> None:
        if not (parcel := self._under_way.get(result.name)):
            return  # Somebody retried it on the site, after Snakemake had given it up.
        try:
            sys.stdout.write(result.stdout)
            if result.ok:
                sys.stderr.write(result.stderr)
                delivery.deliver(parcel, result, self._client._connection, self._go_on)
            else:
                delivery.restore_logs(parcel, stderr := result.stderr)
                reason = f"On {result.host}: {result.reason}" if result.host else result.reason
                lines = [reason, *stderr.strip().splitlines()[-SHOWN_LINES:]]
                self._fail(parcel.name, "\n".join([*lines, f"{self._page}jobs/{result.index}/"]))
        except Exception as error:  # In this thread it would be lost, and the run would never end.
            self._fail(parcel.name, f"Its files could not be fetched. {error}")
        if self._under_way.pop(parcel.name, None):
            self.report_job_success(SubmittedJobInfo(parcel.job))

    def _go_on(self, downloaded: int) -> None:
        if not self._under_way:
            raise InterruptedError  # The run has ended, and Python would wait for this thread.

    def _fail(self, name: str, message: str) -> None:
        if parcel := self._under_way.pop(name, None):
            self.report_job_error(SubmittedJobInfo(parcel.job), msg=message)

    def print_job_error(self, job_info: SubmittedJobInfo, msg: str = "", **more: Any) -> None:
        super().print_job_error(job_info, msg, **more)
        if job_info.job.is_group():  # Snakemake leaves out a group's message.
            self.logger.error(msg)

    def handle_job_success(self, job: Any) -> None:
        pass

    def handle_job_error(self, job: Any) -> None:
        pass

    def shutdown(self) -> None:
        self._end(cancel=bool(self._under_way))

    def cancel(self) -> None:
        self._end(cancel=True)

    def _end(self, *, cancel: bool) -> None:
        if not (batch := self._batch):
            return
        self._watcher.stop()
        self._under_way.clear()
        self._downloads.shutdown(wait=False, cancel_futures=True)
        try:
            patiently(batch.cancel if cancel else batch.close, seconds=10)
        except BatchyardError as error:
            self.logger.info(f"Batch {batch.id} could not be ended. {error}")


def _variables(workflow: Any) -> tuple[dict[str, str], dict[str, str]]:
    """Those to pass on, which takes ``--envvars``, and the values that must not travel."""
    secrets = {"your Batchyard token": credentials.resolve(None, None).token}
    asked = {name: os.environ[name] for name in workflow.remote_execution_settings.envvars}
    passed = {name: value for name, value in asked.items() if value not in secrets.values()}
    secrets |= {name: os.environ.get(name, "") for name in workflow.envvars - passed.keys()}
    return passed, {name: text for name, text in secrets.items() if len(text) >= SHORTEST_SECRET}
