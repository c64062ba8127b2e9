"""All that goes to a host for one of Snakemake's jobs, or for a group of them."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from snakemake.io import is_flagged

from batchyard.sdk.local_files import CLUTTER
from snakemake_executor_plugin_batchyard import needs, unsupported
from snakemake_executor_plugin_batchyard.places import OWN, Places, located
from snakemake_executor_plugin_batchyard.settings import ExecutorSettings
from snakemake_executor_plugin_batchyard.steps import RESULTS, TMP, Step, source_folders

SCRIPT = f"{OWN}/job.sh"
PLACEHOLDER = ".batchyard-empty-folder"
_SOURCES = (".py", ".r", ".jl", ".sh", ".pl", ".awk")


class Parcel:
    """``variables`` are exported on the host."""

    def __init__(self, job: Any, settings: ExecutorSettings, variables: Mapping[str, str]) -> None:
        self.job, workflow = job, job.dag.workflow
        self.jobs: list[Any] = list(job) if job.is_group() else [job]
        for each in self.jobs:
            unsupported.check_job(each)
        made = [file for each in self.jobs for file in each.products()]
        inputs = [*(file for each in self.jobs for file in each.input), *(settings.files or [])]
        homes = [*source_folders(workflow), workflow.sourcecache.runtime_cache_path]
        self._places = places = Places([*inputs, *made], homes, settings.dataset_folders)
        self._made = {places.name(file): located(file) for file in made}
        self._steps = {each: Step(each, n, places) for n, each in enumerate(self.jobs, 1)}

        self.name = self._name()
        self.needs = needs.of(job, self.jobs, settings.tries)
        self.logs = {places.name(log): located(log) for each in self.jobs for log in each.log}
        self.benchmarks = {places.name(j.benchmark): j for j in self.jobs if j.benchmark}
        self.products = self._products()
        self.files: dict[str, Path] = {}
        self._folders = {TMP, *(str(PurePosixPath(name).parent) for name in self._made)}
        for path in {*map(located, inputs), *_with_neighbours(places.mentioned)}:
            self._add(path)
        self.texts = {SCRIPT: "\n".join(self._script(variables))}
        for step in self._steps.values():
            self.files |= step.files
            self.texts |= step.texts

    def _name(self) -> str:
        last = self.jobs[-1]
        kind = last.rule.name[:50] + "-group" * self.job.is_group()
        return f"{kind}-{last.jobid}"

    @property
    def params(self) -> dict[str, str]:
        """For people who look at the batch."""
        wildcards = {f"{k}={v}": None for job in self.jobs for k, v in job.wildcards.items()}
        return {"rule": self.needs["kind"], "wildcards": ", ".join(wildcards)[:1000]}

    def refuse_secrets(self, secrets: Mapping[str, str]) -> None:
        for step in self._steps.values():
            for name in (name for name in secrets if os.fsencode(secrets[name]) in step.payload):
                fault = f"it would take the value of {name} to a host"
                raise unsupported.Unsupported(step.job, fault)

    def _products(self) -> dict[str, Path]:
        """What comes back, less what lies in a folder that does."""
        spent = self.job.dag.get_unneeded_temp_files(self.job) if self.job.is_group() else []
        left = {self._places.name(file) for file in (*spent, *self._pipes(self.jobs))}
        return {
            name: path
            for name, path in self._made.items()
            if name not in left and not self._is_made(PurePosixPath(name).parent)
        }

    def _is_made(self, name: PurePosixPath) -> bool:
        return any(str(each) in self._made for each in (name, *name.parents))

    def _add(self, path: Path, above: frozenset[Path] = frozenset()) -> None:
        name = self._places.name(path)
        if self._is_made(PurePosixPath(name)) or self._places.dataset_of(path):
            return
        if not path.is_dir():
            self.files[name] = path
        elif (real := path.resolve()) not in above:  # Else it is a link back to where we are.
            inside = [each for each in path.iterdir() if each.name not in (*CLUTTER, OWN)]
            self._folders.update([] if inside else [name])
            for each in inside:
                self._add(each, above | {real})

    def _pipes(self, jobs: Iterable[Any]) -> list[str]:
        return [file for job in jobs for file in job.output if is_flagged(file, "pipe")]

    def _script(self, variables: Mapping[str, str]) -> Iterator[str]:
        yield Path(__file__).with_name("frame.sh").read_text()
        yield f"results={RESULTS} placeholder={PLACEHOLDER} logs=({shlex.join(self.logs)})"
        yield f"export {' '.join(f'{name}=$PWD/{TMP}' for name in ('TMPDIR', 'TMP', 'TEMP'))}"
        yield from (f"export {shlex.quote(f'{name}={text}')}" for name, text in variables.items())
        kept = {f"{RESULTS}/{PurePosixPath(name).parent}" for name in self.products}
        yield from (f"mkdir -p -- {shlex.quote(name)}" for name in sorted(self._folders | kept))
        for pipe in self._pipes(self.jobs):
            yield f"mkfifo -- {shlex.quote(self._places.name(pipe))}"
        for layer in self.job.toposorted if self.job.is_group() else [self.jobs]:
            yield from self._layer(list(layer))
        yield f"keep {shlex.join(self.products)}\n"

    def _layer(self, jobs: list[Any]) -> Iterator[str]:
        """Jobs of which none needs another's files, unless through a pipe."""
        fit = sum(job.threads for job in jobs) <= self.job.threads
        at_once = len(jobs) > 1 and (fit or self._pipes(jobs))
        for job in jobs:
            lines = self._steps[job].lines
            yield from ("step() {", *lines, "}", "beside step") if at_once else lines
        yield from ["wait"] if at_once else []


def _with_neighbours(files: set[Path]) -> set[Path]:
    """A script may load others of its language, or packages, from its folder. It names those."""
    found, unread = set(files), [file for file in files if file.suffix.lower() in _SOURCES]
    while unread:
        script = unread.pop()
        words = set(re.findall(r"\w+(?:-\w+)*", script.read_text(errors="replace")))
        for path in (path for path in script.parent.iterdir() if path.stem in words):
            inside = path.rglob(f"*{script.suffix}") if path.is_dir() else [path]
            new = {file for file in inside if file.suffix == script.suffix} - found
            found |= new
            unread += new
    return found
