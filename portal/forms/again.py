"""The new-batch form, filled in from an earlier batch. It submits only what was changed."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from portal.forms import grid, steps
from portal.forms.batch import BatchForm
from portal.forms.batch_fields import as_duration, as_size
from portal.forms.submissions import Keys
from scheduler.apps.params import as_text
from scheduler.batches import again
from scheduler.batches.listing import first_entries
from scheduler.batches.needs import IMAGE_KEYS
from scheduler.files.refs import FileRef

MOST_ROWS = 20


@dataclass(frozen=True)
class Kept:
    """A line with a tick box. ``label`` is what leaves its files out, in the key ``without``."""

    label: str
    files: int
    size: int

    @classmethod
    def of(cls, label: str, files: list[FileRef]) -> "Kept":
        return cls(label, len(files), sum(file.size for file in files))

    @classmethod
    def rows(cls, files: dict[str, FileRef]) -> list["Kept"]:
        groups = again.grouped(files, MOST_ROWS)
        return [cls.of(label, [files[name] for name in groups[label]]) for label in groups]


class AgainForm(BatchForm):
    earlier: again.Earlier
    keep = forms.Field(widget=forms.MultipleHiddenInput, required=False)

    def __init__(self, earlier: again.Earlier, *args: Any) -> None:
        super().__init__(earlier.batch.version.app, *args)
        self.earlier, keys = earlier, earlier.keys()
        self._fill_params(keys.get("params", {}))
        self._fill_jobs(keys)
        as_they_are = ("name", "cpus", "gpus", "require", "reach", "network", *IMAGE_KEYS)
        filled = {key: keys[key] for key in as_they_are if key in keys} | {
            "command": _as_typed(keys.get("command", [])),
            "datasets": keys.get("datasets", []),
            "outputs": "\n".join(keys.get("outputs", [])),
            "grid": grid.as_lines(keys.get("grid", {})),
            "resumable": ", ".join(keys.get("resumable", [])),
            **{key: as_size(keys[key]) for key in keys.keys() & {"memory", "disk"}},
            **{key: as_duration(keys[key]) for key in keys.keys() & {"runtime", "time_limit"}},
            "no_copies": keys.get("copies") is False or not self.definition.copies,
            "keep": [row.label for rows in self.kept.values() for row in rows],
        }
        self.initial.update(filled | steps.initial(keys))

    @property
    def starts_ready(self) -> bool:
        return True

    def _fill_params(self, params: Keys) -> None:
        for name, value in params.items():
            if name in self.definition.file_params:
                continue
            if self.app.is_script:
                field = forms.CharField(label=name, required=False, strip=False)
                self.fields[f"params.{name}"] = field
            # A browser drops line breaks from such a field, which must not pass for an edit.
            self.initial[f"params.{name}"] = re.sub(r"[\r\n]", "", as_text(value))

    def _fill_jobs(self, keys: Keys) -> None:
        if "array" in keys:
            self.initial.update(source="array", array=keys["array"])
        elif (self.earlier.lists_jobs or "each" in keys) and not self.definition.makes_jobs:
            source: Any = self.fields["source"]
            source.choices = [("again", _("The same jobs as before")), *source.choices]
            self.initial["source"] = "again"

    @cached_property
    def kept(self) -> dict[str, list[Kept]]:
        """The earlier batch's files, by the field that they are shown at."""
        recipe = self.earlier.recipe
        files = {file.name: file for file in recipe.sent_files}
        rows = {
            f"params.{param}": [Kept.of(name, [files.pop(name)])]
            for param in self.definition.file_params
            if (name := as_text(recipe.params.get(param, ""))) in files
        }
        if (env := self.earlier.batch.env) in files:
            rows["env"] = [Kept.of(env, [files.pop(env)])]
        rows["files"] = Kept.rows(files)
        if self.earlier.lists_jobs and recipe.listed <= MOST_ROWS:
            inputs = (e for e in first_entries(self.earlier.batch) if "input" in e.params)
            rows["source"] = [
                Kept.of(as_text(e.params["input"]), e.files) for e in inputs if e.files
            ]
        return rows

    @cached_property
    def submission(self) -> Keys:
        now, before = self.keys_from(self.values), self.keys_from(self.initial_values)
        dropped: Keys = {"outputs": [], "grid": {}, "copies": True, "network": False}
        dropped |= {"cpus": self.definition.cpus, "gpus": self.definition.gpus}
        changes = {key: dropped.get(key, "") for key in before.keys() - now.keys() - {"array"}}
        changes |= {key: value for key, value in now.items() if value != before.get(key)}
        if self.values["source"] == "none" != self.initial_values["source"]:
            changes["array"] = ""
        if self.earlier.batch.env in self._without():
            changes.setdefault("env", "")
        changes |= {"params": self._changed_params(now, before), "without": self._without()}
        lists = {key for key in ("params", "without") if not changes[key]}
        return {"again": self.earlier.batch.pk} | {k: changes[k] for k in changes if k not in lists}

    def _changed_params(self, now: Keys, before: Keys) -> Keys:
        new, old = now.get("params", {}), before.get("params", {})
        unticked = [
            field.removeprefix("params.")
            for field, rows in self.kept.items()
            if field.startswith("params.") and rows[0].label in self._without()
        ]
        params = dict.fromkeys([*old, *unticked], "") | new
        return {name: value for name, value in params.items() if value != old.get(name)}

    def _without(self) -> list[str]:
        in_use = (f for f in self.kept if f != "source" or self.values["source"] == "again")
        ticked = self.values["keep"] or []
        return [row.label for f in in_use for row in self.kept[f] if row.label not in ticked]


def _as_typed(command: list[str]) -> str:
    """Quoted only where splitting needs it, so that ``{alpha}`` stays bare."""
    return " ".join(w if re.fullmatch(r"[^\s'\"\\]+", w) else shlex.quote(w) for w in command)
