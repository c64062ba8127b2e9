"""A round, checked in full before anything is stored."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

from django.utils import timezone

from batchyard.names import MAP_ITEMS, MAP_SHARED
from scheduler.batches import growing, scripts
from scheduler.batches.models import Batch
from scheduler.batches.recipes import Entry
from scheduler.batches.rules import Rules
from scheduler.batches.supply import Supply
from scheduler.errors import FaultList, Refusal, located
from scheduler.files.intake import Intake
from scheduler.files.refs import FileRef
from scheduler.phrases import gettext as _
from scheduler.rounds import grouping
from scheduler.rounds.keys import RoundKeys

_INCIDENTAL = ("number", "groups", "needs")
"""These keys change no result, so a round that is sent again may differ in them."""


class Draft:
    """After `check`, ``entries`` are the jobs. Those that were given no name have none yet."""

    def __init__(self, batch: Batch, intake: Intake, data: Any) -> None:
        self.batch, self.spec = batch, RoundKeys.read(data)
        self.supply = Supply(intake, self.spec)
        self.entries: list[Entry] = []
        self.sizes: list[int] = []

    @cached_property
    def digest(self) -> str:
        """Of what the jobs are given, however the files came."""
        content = {key: value for key, value in self.spec.items() if key not in _INCIDENTAL}
        content["files"] = self._identities(content)
        content["jobs"] = [job | {"files": self._identities(job)} for job in self._listed]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def _identities(self, keys: dict[str, Any]) -> list[tuple[str, str, bool]]:
        return sorted((file.name, file.sha256, file.executable) for file in self._files(keys))

    def _files(self, keys: dict[str, Any]) -> list[FileRef]:
        return [self.supply.ref(file) for file in keys.get("files", [])]

    @property
    def _listed(self) -> list[dict[str, Any]]:
        return self.spec.get("jobs", [{}])

    def check(self) -> None:
        rules, files = growing.rules_for(self.batch), self._files(self.spec)
        params = self.spec.get("params", {})
        # What no job gives is one fault, and not one for each job.
        given = {*params, *(name for job in self._listed for name in job.get("params", {}))}
        rules.check_columns(given, _("Give the round a parameter of that name."))
        if "items" in self.spec:
            self.entries = [_checked(rules, "", params, files + own) for own in self._tasks()]
            return
        with FaultList() as faults:
            for number, job in enumerate(self._listed, 1):
                try:
                    own = (params | job.get("params", {}), files + self._files(job))
                    self.entries.append(_checked(rules, job.get("name", ""), *own))
                except Refusal as refusal:
                    faults.add(located(refusal, _("Job %(number)d") % {"number": number}, "jobs"))
        sent = [file for entry in self.entries for file in entry.files]
        scripts.check_line_ends(rules.recipe.command, sent, self.supply.find)

    def _tasks(self) -> Iterator[list[FileRef]]:
        """The files that make each group of the items a task."""
        items, groups = self.spec["items"], self.spec.get("groups")
        self.sizes = grouping.sizes(self.batch, len(items), groups, timezone.now())
        shared = self._written(MAP_SHARED, self.spec.get("shared"))
        for start, stop in pairwise(accumulate(self.sizes, initial=0)):
            yield [self._written(MAP_ITEMS, items[start:stop]), shared]

    def _written(self, name: str, value: Any) -> FileRef:
        staged = self.supply.intake.add([json.dumps(value, separators=(",", ":")).encode()])
        return FileRef(name, staged.sha256, staged.size)

    @property
    def hashes(self) -> set[str]:
        return {file.sha256 for entry in self.entries for file in entry.files}


def _checked(rules: Rules, name: str, params: dict[str, Any], files: list[FileRef]) -> Entry:
    entry = rules.check(Entry(name or "1", params, list(dict.fromkeys(files))))
    return Entry(name, entry.params, entry.files)
