"""Letting an app's ``prepare_outputs`` merge, rename or summarise a package's files."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from django.db.models import QuerySet

from scheduler import phrases
from scheduler.apps.hooks import HookFailed, Hooks
from scheduler.batches.hook_files import require_file
from scheduler.batches.models import Batch, Job
from scheduler.dispatch.models import OutputKind
from scheduler.errors import Refusal, TooLarge
from scheduler.files import disk
from scheduler.files.names import check_path
from scheduler.files.staging import Staging
from scheduler.packages import manifests, results
from scheduler.packages.manifests import Arrangement
from scheduler.packages.models import PackageFile
from scheduler.packages.results import Placed
from scheduler.phrases import gettext as _
from scheduler.reasons import refused
from scheduler.site.models import SiteSettings


@dataclass
class Changes:
    moved: dict[int, str] = field(default_factory=dict)  # A path for an output, or "" to omit it.
    added: list[PackageFile] = field(default_factory=list)
    failure: HookFailed | None = None


def run(batch: Batch, span: QuerySet[Job], number: int, renew: Callable[[], None]) -> Changes:
    """What the hook wants. If it fails, that is nothing, so the plain outputs are delivered."""
    if "prepare_outputs" not in batch.version.definition.hooks:
        return Changes()
    try:
        return _call(batch, span, number, renew)
    except HookFailed as failure:
        return Changes(failure=failure)
    except (Refusal, OSError) as error:
        if isinstance(error, OSError) and not disk.caused(error):
            raise
        refusal = error if isinstance(error, Refusal) else disk.full()
        return Changes(failure=HookFailed(refused(refusal)))


def _call(batch: Batch, span: QuerySet[Job], number: int, renew: Callable[[], None]) -> Changes:
    definition = batch.version.definition
    with Hooks.of(batch.version, renew) as hooks:
        call = {
            "results_file": str(_copy_results(batch, span, hooks.folder, renew)),
            "params": definition.typed(batch.plan.recipe.params),
            "number": number,
        }
        answer = hooks.call("prepare_outputs", call, seconds=definition.hook_seconds)
        moved = _check_places(batch, span, answer, renew)
        return Changes(moved, _store(answer["added"]))


def _copy_results(
    batch: Batch, span: QuerySet[Job], folder: Path, renew: Callable[[], None]
) -> Path:
    """Copy the outputs to where the hook can read them, and return the file that lists them."""
    typed, recipe = batch.version.definition.typed, batch.plan.recipe

    def to_copy(listing: TextIO) -> Iterator[Placed]:
        for job, files in results.with_files(span.exclude(accepted=None)):
            renew()
            own = folder / "outputs" / str(job.index)
            outputs = [file for file in files if file.output.kind == OutputKind.OUTPUT]
            copies = [Placed(str(own / file.path), file.output) for file in outputs]
            paths = {copy.output.name: copy.path for copy in copies}
            params = typed(recipe.params_of(job.params))
            result = {"index": job.index, "name": job.name, "params": params, "files": paths}
            listing.write(json.dumps(result) + "\n")
            yield from copies

    with (folder / "results.jsonl").open("w") as listing:
        for copy in results.readable(to_copy(listing)):
            disk.require_room(copy.output.size)
            copy.output.copy_to(Path(copy.path), renew)
    return Path(listing.name)


def _check_places(
    batch: Batch, span: QuerySet[Job], answer: dict[str, Any], renew: Callable[[], None]
) -> dict[int, str]:
    """Return the outputs that moved, once it is sure that nothing in the zip collides."""
    moved: dict[int, str] = {}
    arrangement, places = Arrangement(batch, moved=moved), results.Places([manifests.NAME])

    def occupy(path: str) -> None:
        if not places.is_free(path):
            text = _("The app's prepare_outputs put two files at “%(name)s”.")
            raise Refusal("duplicate_name", text, name=path)
        places.take(path)

    for job, files in results.with_files(span):
        renew()
        wishes = answer["placements"].get(job.name, {})
        for output in (file.output for file in files if file.output.name in wishes):
            wish = wishes[output.name]
            moved[output.pk] = "" if wish is None else check_path(wish)
        for file in arrangement.of(job, files):
            occupy(file.path)
    for name in answer["added"]:
        occupy(check_path(name))
    return moved


def _store(added: dict[str, str]) -> list[PackageFile]:
    paths = {name: Path(path) for name, path in added.items()}
    for name, path in paths.items():
        require_file(name, path)
    size = sum(path.stat().st_size for path in paths.values())
    limit = SiteSettings.load().max_output_bytes
    if size > limit:
        text = _("The app's prepare_outputs added more than %(limit)s.")
        raise TooLarge("too_large", text, limit=phrases.size(limit))
    disk.require_room(size)
    with Staging() as staging:
        return [
            PackageFile(name=name, charged=True, **staging.add_path(path).store())
            for name, path in paths.items()
        ]
