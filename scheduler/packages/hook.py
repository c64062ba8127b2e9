"""Letting an app's ``prepare_outputs`` merge, rename or summarise a package's files."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from batchyard.units import format_size
from scheduler.apps.hooks import Hooks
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
from scheduler.site.models import SiteSettings


@dataclass
class Changes:
    moved: dict[int, str] = field(default_factory=dict)  # A path for an output, or "" to omit it.
    added: list[PackageFile] = field(default_factory=list)


def run(batch: Batch, span: QuerySet[Job], number: int, renew: Callable[[], None]) -> Changes:
    definition = batch.version.definition
    with Hooks.of(batch.version, renew) as hooks:
        call = {
            "results_file": str(_copy_results(batch, span, hooks.folder, renew)),
            "params": definition.typed(batch.plan.recipe.params),
            "number": number,
        }
        answer = hooks.call("prepare_outputs", call, seconds=definition.hook_seconds)
        moved = _check_places(batch, span, answer)
        return Changes(moved, _store(answer["added"]))


def _copy_results(
    batch: Batch, span: QuerySet[Job], folder: Path, renew: Callable[[], None]
) -> Path:
    typed, recipe = batch.version.definition.typed, batch.plan.recipe
    with (folder / "results.jsonl").open("w") as listing:
        for job, files in results.successes(span, with_data=True):
            paths = {}
            for file in (file for file in files if file.output.kind == OutputKind.OUTPUT):
                disk.require_room(file.output.size)
                target = folder / "outputs" / str(job.index) / file.path
                paths[file.output.name] = str(file.output.copy_to(target, renew))
            params = typed(recipe.params_of(job.params))
            result = {"index": job.index, "name": job.name, "params": params, "files": paths}
            listing.write(json.dumps(result) + "\n")
    return Path(listing.name)


def _check_places(batch: Batch, span: QuerySet[Job], answer: dict[str, Any]) -> dict[int, str]:
    """Return the outputs that moved, once it is sure that nothing in the zip collides."""
    moved: dict[int, str] = {}
    arrangement, places = Arrangement(batch, moved=moved), results.Places([manifests.NAME])

    def occupy(path: str) -> None:
        if not places.is_free(check_path(path)):
            text = _("The app's prepare_outputs put two files at “%(name)s”.")
            raise Refusal("duplicate_name", text, name=path)
        places.take(path)

    for job, files in results.successes(span, with_data=False):
        wishes = answer["placements"].get(job.name, {})
        moved |= {
            f.output.pk: wishes[f.output.name] or "" for f in files if f.output.name in wishes
        }
        for file in arrangement.of(job, files):
            occupy(file.path)
    for name in answer["added"]:
        occupy(name)
    return moved


def _store(added: dict[str, str]) -> list[PackageFile]:
    paths = {name: Path(path) for name, path in added.items()}
    for name, path in paths.items():
        require_file(name, path)
    size, limit = (
        sum(p.stat().st_size for p in paths.values()),
        SiteSettings.load().max_output_bytes,
    )
    if size > limit:
        text = _("The app's prepare_outputs added more than %(limit)s.")
        raise TooLarge("too_large", text, limit=format_size(limit))
    disk.require_room(size)
    with Staging() as staging:
        return [
            PackageFile(name=name, charged=True, **staging.add_path(path).store())
            for name, path in paths.items()
        ]
