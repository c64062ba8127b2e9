"""What a host cannot do for a workflow. It is refused by name, before anything runs."""

from collections.abc import Iterator
from typing import Any

from snakemake.io import is_flagged
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.settings import DeploymentMethod, SharedFSUsage


class Unsupported(WorkflowError):
    def __init__(self, job: Any, fault: str, otherwise: str = "") -> None:
        advice = f"{otherwise}, or list" if otherwise else "List"
        super().__init__(
            f"Rule {job.rule.name} cannot run on Batchyard: {fault}. "
            f"{advice} the rule under “localrules:”."
        )


def check_workflow(workflow: Any) -> None:
    flags = {
        "--immediate-submit": workflow.remote_execution_settings.immediate_submit,
        "--shared-fs-usage": workflow.storage_settings.shared_fs_usage != SharedFSUsage.all(),
        "--cache": workflow.workflow_settings.cache is not None,
    }
    for flag in filter(flags.get, flags):
        raise WorkflowError(f"Batchyard fetches each job's files itself. Leave {flag} out.")
    for job in workflow.dag.needrun_jobs():
        if not job.is_local:
            check_job(job)


def check_job(job: Any) -> None:
    for fault in _faults(job):
        raise Unsupported(job, *fault)


def _faults(job: Any) -> Iterator[tuple[str, ...]]:
    rule, methods = job.rule, job.dag.workflow.deployment_settings.deployment_method
    for keyword in ("wrapper", "notebook", "cwl"):
        if getattr(rule, keyword):
            yield (f"it has “{keyword}:”",)
    if rule.conda_env and DeploymentMethod.CONDA in methods:
        yield "it has a conda environment of its own", "Give --batchyard-env in place of --sdm"
    if rule.container_img and DeploymentMethod.APPTAINER in methods:
        yield "it has a container of its own", "Give --batchyard-image in place of --sdm"
    if rule.env_modules and DeploymentMethod.ENV_MODULES in methods:
        yield "it loads environment modules", "Give --batchyard-env in place of --sdm"
    for flag in ("service", "update"):
        if any(is_flagged(file, flag) for file in job.output):
            yield (f"an output is marked {flag}()",)
    if any(file.is_storage and not file.storage_object.retrieve for file in job.input):
        yield ("it reads an input straight from storage",)
