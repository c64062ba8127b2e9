"""One rule's job, as lines of bash with the files that they need. A group has several."""

import os
import pickle
import re
import shlex
import sys
from base64 import b64encode
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from snakemake.common.tbdstring import TBDString
from snakemake.io import is_flagged
from snakemake.shell import shell

from snakemake_executor_plugin_batchyard import on_host
from snakemake_executor_plugin_batchyard.on_host import ROOT, with_texts
from snakemake_executor_plugin_batchyard.places import OWN, Places, located
from snakemake_executor_plugin_batchyard.unsupported import Unsupported

RESULTS = "snakemake-results"
"""The batch's one output: a folder into which each job moves what it has made."""
TMP = f"{OWN}/tmp"
_LIBRARIES = ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")
_THREADS = (*(f"{name}_NUM_THREADS" for name in _LIBRARIES), "VECLIB_MAXIMUM_THREADS")


class Step:
    def __init__(self, job: Any, number: int, places: Places) -> None:
        self.job, self._places, self._stem = job, places, f"{OWN}/step-{number}"
        self.files: dict[str, Path] = {}
        """Beside its inputs and those that `Places` has met, by their names on the host."""
        self.texts: dict[str, str] = {}
        self.payload = b""
        """All the values of the workflow's that it takes along."""
        self._values = self._evaluate()
        self._shell = Path(job.resources.get("shell_exec") or shell.get_executable() or "sh").name
        self.lines = list(self._lines())

    def _evaluate(self) -> dict[str, Any]:
        job, places = self.job, self._places
        if any(isinstance(value, TBDString) for value in job.params):
            fault = "a parameter depends on a file that its group has yet to make"
            raise Unsupported(job, fault, "Take the rule out of its group")
        resources = dict(job.resources.items()) | {"tmpdir": f"{ROOT}/{TMP}"}
        files = {"input": job.input, "output": job.output, "log": job.log}
        return with_texts(files, places.on_host) | {
            "params": with_texts(job.params, places.in_param),
            "resources": type(job.resources)(fromdict=with_texts(resources, str)),
        }

    def _lines(self) -> Iterator[str]:
        job, name = self.job, self._places.name
        variables = " ".join(f"{variable}={job.threads}" for variable in _THREADS)
        if not (job.is_shell or job.is_norun):
            self._pack()
        for iteration in range(job.benchmark_repeats) if job.benchmark else [None]:
            if job.is_shell:
                yield f"printf %s {_rooted(self._command(iteration))} > {self._stem}.sh"
                line = f"{variables} {shlex.quote(self._shell)} {self._stem}.sh"
            else:
                line = ":" if job.is_norun else f"{variables} {self._call(iteration)}"
            times = job.benchmark and shlex.quote(f"./{name(job.benchmark)}")
            yield f"{{ time {line} 2>&3; }} 2>> {times}" if times else line
        for file in job.output:
            if is_flagged(file, "touch"):
                yield f"touch {shlex.quote(f'./{name(file)}')}"

    def _command(self, iteration: int | None) -> str:
        rule = self.job.rule
        named = set(re.findall(r"\{(\w+)", rule.shellcmd)) - {"wildcards", "threads", "rule"}
        known = rule.run_func.__globals__
        values = with_texts({k: known[k] for k in named & known.keys()}, self._places.in_setting)
        values |= self._values | {"bench_iteration": iteration}
        command = self._places.in_command(self.job.format_wildcards(rule.shellcmd, **values))
        command = f"{shell._get_process_prefix(self._shell)} {command} {shell._process_suffix}"
        self.payload += os.fsencode(command)
        return command

    def _call(self, iteration: int | None) -> str:
        folders = [self._places.name(folder) for folder in source_folders(self.job.dag.workflow)]
        arguments = [f"{self._stem}.pickle", metadata.version("snakemake")]
        arguments += ["" if iteration is None else str(iteration), *folders]
        return shlex.join(["python3", f"{OWN}/on_host.py", *arguments])

    def _pack(self) -> None:
        job, places = self.job, self._places
        step = self._values | {
            "wildcards": job.wildcards,
            "threads": job.threads,
            "jobid": job.jobid,
            "rule": job.rule.name,
            "rulename": job.rule.name,
            "basedir": ROOT,
            "cleanup_scripts": True,
            "shell": self._shell,
            "affixes": (shell._process_prefix, shell._process_suffix),
        }
        self.payload = self._with_script(step) if job.is_script else self._with_function(step)
        self.texts[f"{self._stem}.pickle"] = b64encode(self.payload).decode()
        self.files[f"{OWN}/on_host.py"] = Path(on_host.__file__)
        places.mentioned.update(_imported_from(source_folders(job.dag.workflow)))

    def _with_script(self, step: dict[str, Any]) -> bytes:
        job, places = self.job, self._places
        folder = job.rule.basedir.get_path_or_uri(secret_free=True)
        script = located(Path(folder, job.format_wildcards(str(job.rule.script))))
        if not script.is_file():
            raise Unsupported(job, f"its script “{job.rule.script}” is no file on this computer")
        places.mentioned.add(script)
        config = with_texts(job.rule.run_func.__globals__["config"], places.in_setting)
        return pickle.dumps(step | {"path": f"{ROOT}/{places.name(script)}", "config": config})

    def _with_function(self, step: dict[str, Any]) -> bytes:
        # Snakemake imports every plugin whenever it starts, even without this one's extra.
        from snakemake_executor_plugin_batchyard import pickling

        job, function = self.job, self.job.rule.run_func
        self.files |= {f"{OWN}/cloudpickle/{path.name}": path for path in pickling.LIBRARY}
        used = with_texts(pickling.used_globals(function), self._places.in_setting)
        try:
            return pickling.dumps(step | {"function": function, "globals": used}, job.dag.workflow)
        except pickling.UsesWorkflow:
            fault = "its “run:” uses “workflow”, “rules” or “checkpoints”"
        except (pickle.PicklingError, TypeError) as error:
            fault = f"its “run:” uses a value that cannot be sent ({error})"
        raise Unsupported(job, fault, "Pass what it needs in “params:”")


def source_folders(workflow: Any) -> list[Path]:
    """Those of its Snakefiles that are on this computer."""
    folders = (file.get_basedir().get_path_or_uri(secret_free=True) for file in workflow.included)
    return [located(folder) for folder in dict.fromkeys(folders) if Path(folder).is_dir()]


def _imported_from(folders: list[Path]) -> Iterator[Path]:
    """The workflow's own modules. A virtual environment may lie among them."""
    for name, module in list(sys.modules.items()):
        if file := getattr(module, "__dict__", {}).get("__file__"):
            path = Path(file)
            depth = name.count(".") + (path.name == "__init__.py")
            if path.suffix == ".py" and set(path.parents[depth : depth + 1]) & set(folders):
                yield path


def _rooted(text: str) -> str:
    """As one word of bash."""
    return '"$PWD"'.join(map(shlex.quote, text.split(ROOT)))
