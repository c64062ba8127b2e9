"""The new-batch form, which becomes the same submission as a batch.toml."""

import re
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import escape
from django.utils.translation import gettext_lazy as _

from batchyard.names import is_image_file
from portal.forms import params, steps
from portal.forms.batch_fields import SOURCES, BatchFields, show_needs
from portal.forms.files import FilesField
from portal.forms.submissions import Keys
from portal.snippets.submissions import for_submission
from portal.snippets.writing import Snippets
from scheduler.apps.models import App
from scheduler.apps.params import as_text
from scheduler.batches.needs import IMAGE_KEYS
from scheduler.batches.spec import NOT_AN_IMAGE

NEEDS = ("cpus", "memory", "disk", "gpus", "runtime", "time_limit", "require", "reach", *IMAGE_KEYS)
NAMED_FILES = {"env": "env", "image_file": "image"}
"""Fields for one more file, and the key that names it."""
PLAIN_KEYS = ("datasets", "grid", "trial", *NEEDS)
MORE = (*NEEDS, "resumable", "network", "encoding", "no_copies", "fresh_env")


def _lines(text: str) -> list[str]:
    return [name.strip() for name in re.split(r"[\r\n]+|,\s", text) if name.strip()]


def _jobs(given: Keys) -> Keys:
    match given["source"]:
        case "table" if given["table"]:
            return {"table": given["table"][0].as_key(), "encoding": given["encoding"]}
        case "each" if given["each"]:
            keys = {"each": [file.as_key() for file in given["each"]], "per": given["per"]}
            return keys | ({} if given["unpack"] else {"unpack": False})
        case "array":
            return {"array": given["array"]}
    return {}


class BatchForm(BatchFields):
    page = "submitting/form.html"

    def __init__(self, app: App, *args: Any) -> None:
        super().__init__(*args)
        self.app, self.definition = app, app.version.definition
        self.title, self.description = app.title, app.description
        self.fields |= steps.fields()
        self._show_defaults()
        if not app.is_script:
            self._fit_installed_app()
        if not self.definition.hooks_that_add_jobs:
            source: Any = self.fields["source"]
            source.choices = [*source.choices, *steps.SOURCES.items()]

    def _show_defaults(self) -> None:
        show_needs(self, self.definition)
        if requirement := self.definition.requirement:
            text = _("The app also requires: %(requirement)s") % {"requirement": requirement}
            self.fields["require"].help_text = escape(text)
        if self.definition.network:
            self.fields["network"].initial = self.fields["network"].disabled = True
        self.initial["reach"] = self.definition.reach
        if not self.definition.copies:
            self.fields["no_copies"].initial = self.fields["no_copies"].disabled = True

    def _fit_installed_app(self) -> None:
        for name in ("command", "outputs", *IMAGE_KEYS, *NAMED_FILES):
            del self.fields[name]
        if not self.definition.env:
            del self.fields["fresh_env"]
        self.fields["files"].label = _("Further files")
        self.fields["files"].help_text = _(
            "A file that a table's cell names goes to that job. The others go to every job."
        )
        for param in self.app.params:
            field = params.field_for(param, takes_table=not self.definition.makes_jobs)
            self.fields[f"params.{param.name}"] = field
            field.help_text = escape(field.help_text)  # Django takes help texts for HTML.
        typed = [p for p in self.definition.params if p.name not in self.definition.file_params]
        examples = (f"{p.name} = {', '.join(p.choices[:3]) or '1, 2, 3'}" for p in typed[:2])
        self.fields["grid"].widget.attrs["placeholder"] = "\n".join(examples)
        if "prepare_batch" in self.definition.hooks:
            offered = {} if self.definition.makes_jobs else SOURCES
            sources = offered | {"none": _("Leave it to the app")}
            self.fields["source"].choices = sources  # type: ignore[attr-defined]

    @property
    def starts_ready(self) -> bool:
        """Whether it could be submitted untouched, so that a preview is of use at once."""
        return not self.app.is_script and not any(p.required for p in self.definition.params)

    def param_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if name.startswith("params.")]

    def more_is_used(self) -> bool:
        """Whether the fields that are folded away hold anything."""
        unset = (None, "", False, self.definition.reach)
        fields = (self[name] for name in MORE if name in self.fields)
        if any(self.chosen.get(name) for name in NAMED_FILES):
            return True
        return any(f.value() not in unset and not f.field.disabled for f in fields)

    def clean(self) -> None:
        super().clean()
        if not all(is_image_file(file.name) for file in self.chosen.get("image_file", [])):
            self.add_error("image_file", NOT_AN_IMAGE)
        lacking = {
            "table": _("Choose the table."),
            "each": _("Choose the files to go over."),
            "array": _("Give the range of numbers."),
            **dict.fromkeys(steps.SOURCES, _("Give the earlier batch's number.")),
        }
        source = self.cleaned_data.get("source", "")
        if source in lacking and source not in self.errors and not self.cleaned_data[source]:
            self.add_error(source, lacking[source])

    @cached_property
    def initial_values(self) -> Keys:
        """What the form would clean to if it were sent back untouched."""
        values: Keys = {}
        for name, field in self.fields.items():
            try:
                takes_files = isinstance(field, FilesField)
                values[name] = [] if takes_files else field.clean(self[name].initial)
            except ValidationError:
                values[name] = ""
        return values

    @property
    def values(self) -> Keys:
        """The cleaned values, with the initial one for a field that has none."""
        return self.initial_values | (self.cleaned_data if self.is_bound else {})

    @cached_property
    def submission(self) -> Keys:
        return self.keys_from(self.values)

    def snippets(self, site: str) -> Snippets:
        is_blank = not self.submission.keys() & {"app", "again", "command"}
        return for_submission(site, self.submission | ({"command": "COMMAND"} if is_blank else {}))

    def keys_from(self, given: Keys) -> Keys:
        files = [*given["files"], *(f for p in self._file_params() for f in given[p])]
        named = {key: given[field][0] for field, key in NAMED_FILES.items() if given.get(field)}
        files += named.values()
        keys = {
            "app": "" if self.app.is_script else self.app.name,
            "name": given["name"],
            "command": given.get("command", "").replace("\r\n", "\n"),
            "params": self._params(given),
            "files": [file.as_key() for file in files],
            **_jobs(given),
            **steps.keys(given),
            "outputs": _lines(given.get("outputs", "")),
            "resumable": _lines(given["resumable"]),
            **{key: given.get(key) for key in PLAIN_KEYS},
            **{key: file.name for key, file in named.items()},
            "fresh_env": given.get("fresh_env") or None,
            "network": True if given["network"] and not self.definition.network else None,
            "copies": False if given["no_copies"] and self.definition.copies else None,
        }
        if keys["reach"] == self.definition.reach:
            del keys["reach"]
        return {key: value for key, value in keys.items() if value or value is False}

    def _file_params(self) -> list[str]:
        return [f"params.{name}" for name in self.definition.file_params]

    def _params(self, given: Keys) -> dict[str, str]:
        values = {b.name.removeprefix("params."): given[b.name] for b in self.param_fields()}
        if given["source"] == "from":  # A default that is only shown must not override a job's own.
            values = {k: v for k, v in values.items() if v != self._defaults.get(k)}
        return {k: v[0].name if isinstance(v, list) else v for k, v in values.items() if v}

    @property
    def _defaults(self) -> dict[str, str]:
        return {p.name: as_text(p.default) for p in self.definition.params if p.default is not None}
