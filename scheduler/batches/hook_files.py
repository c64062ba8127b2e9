"""Files on their way to a hook, and from it."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from scheduler.apps.hooks import Hooks, Message
from scheduler.apps.params import Params
from scheduler.batches import holds, lifecycle
from scheduler.batches.models import Batch
from scheduler.batches.recipes import Entry
from scheduler.errors import Refusal
from scheduler.files.intake import Intake
from scheduler.files.names import check_path
from scheduler.files.refs import FileRef
from scheduler.files.staging import blocks
from scheduler.phrases import gettext as _
from scheduler.steps import loans


def arguments(
    hooks: Hooks, batch: Batch, params: Params, files: Iterable[FileRef]
) -> dict[str, Any]:
    """Typed ``params``, and ``files`` by their own names and by the parameters that name them."""
    definition = batch.version.definition
    paths = hooks.copies_of(files, partial(loans.contents, batch))
    named = {p: paths[str(params[p])] for p in definition.file_params if params.get(p) in paths}
    return {"params": definition.typed(params), "files": paths | named}


def of_job(hooks: Hooks, batch: Batch, job: Entry) -> Message:
    recipe = batch.plan.recipe
    files = recipe.files_of(job.params, job.files)
    return arguments(hooks, batch, recipe.params_of(job.params), files) | {"name": job.name}


def changed(job: Entry, given: Message, answer: Message, take: "Taker") -> Entry:
    """Only what the hook changed is taken, so other values stay as they were typed."""
    params = dict(item for item in answer["params"].items() if item not in given["params"].items())
    added = [take(item) for item in answer["files"].items() if item not in given["files"].items()]
    files = list({file.name: file for file in [*job.files, *added]}.values())
    return Entry(answer["name"], job.params | params, files)


def hold(batch: Batch, entries: Iterable[Entry], intake: Intake) -> None:
    """Store the files that a hook made for these jobs of a batch that has started."""

    def lock() -> None:
        lifecycle.lock(batch)
        if batch.submitter_id != intake.submitter.pk:
            raise lifecycle.gone()  # It was cancelled and handed over meanwhile.

    made = intake.files.keys() & {file.sha256 for entry in entries for file in entry.files}
    holds.take(batch, made, intake, lock)


def require_file(name: str, path: Path) -> None:
    if not os.access(path, os.R_OK) or not path.is_file():
        text = _("The app's hook named the file “%(name)s”, but did not leave it there.")
        raise Refusal("missing_file", text, name=name)


class Taker:
    """Takes in the files that a hook made, under the submitter's quota, reading each path once."""

    def __init__(self, intake: Intake, keep_alive: Callable[[], None]) -> None:
        self._intake, self._keep_alive = intake, keep_alive
        self._taken: dict[str, tuple[str, int, bool]] = {}

    def __call__(self, given: tuple[str, str]) -> FileRef:
        name, location = given
        if location not in self._taken:
            path = Path(location)
            require_file(name, path)
            with path.open("rb") as file:
                size = path.stat().st_size
                staged = self._intake.add_reserving(blocks(file), size, self._keep_alive)
            self._taken[location] = (staged.sha256, staged.size, os.access(path, os.X_OK))
        return FileRef(check_path(name), *self._taken[location])
