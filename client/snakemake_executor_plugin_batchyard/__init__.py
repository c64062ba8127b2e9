"""``snakemake --executor batchyard``. Snakemake finds this package by its name."""

from snakemake_interface_executor_plugins.settings import CommonSettings

from snakemake_executor_plugin_batchyard.executor import Executor
from snakemake_executor_plugin_batchyard.settings import ExecutorSettings

# Hosts share no disk, but the plugin puts each job's files where a shared one would have them.
# So Snakemake checks, touches, protects and deletes them as it does in a local run.
common_settings = CommonSettings(
    non_local_exec=True, implies_no_shared_fs=False, job_deploy_sources=False
)

__all__ = ["Executor", "ExecutorSettings", "common_settings"]
