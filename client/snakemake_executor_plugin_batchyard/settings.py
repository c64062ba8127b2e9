"""The flags ``--batchyard-NAME``."""

# ruff: noqa: RUF009  `_flag` gives a field.

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Optional

from snakemake_interface_executor_plugins.settings import ExecutorSettingsBase

# Snakemake makes flags of Optional[...], and does not understand "| None".
Text = Optional[str]  # noqa: UP045
Number = Optional[int]  # noqa: UP045
Texts = Optional[list[str]]  # noqa: UP045


def _flag(text: str, **more: Any) -> Any:
    return field(default=None, metadata={"help": text, "type": str, **more})


@dataclass
class ExecutorSettings(ExecutorSettingsBase):
    name: Text = _flag("The batch's name. By default, the work folder's.")
    env: Text = _flag("A requirements.txt or environment.yml with the jobs' software.")
    image: Text = _flag("A container image to run the jobs in.")
    datasets: Texts = _flag(
        "Datasets, each as NAME or NAME=FOLDER. Inputs in that folder are not sent.", nargs="+"
    )
    files: Texts = _flag("Files and folders that jobs use, though no rule names them.", nargs="+")
    require: Text = _flag("An expression that hosts must meet.")
    reach: Text = _flag("How far jobs may go: home, campus or foreign.")
    tries: Number = field(default=1, metadata={"help": "How often a job may fail, from 1 to 3."})
    network: bool = field(default=False, metadata={"help": "The jobs need the network."})

    @property
    def dataset_folders(self) -> dict[str, Path]:
        pairs = (given.partition("=") for given in self.datasets or [])
        return {name: Path(folder or name).expanduser() for name, _, folder in pairs}

    def batch_keys(self) -> dict[str, Any]:
        keys = {
            "name": self.name or Path.cwd().name or "snakemake",
            "datasets": list(self.dataset_folders),
            **{key: getattr(self, key) for key in ("env", "image", "require", "reach", "network")},
        }
        return {key: value for key, value in keys.items() if value}
