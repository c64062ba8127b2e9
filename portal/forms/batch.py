"""The new-batch form, which becomes the same submission as a batch.toml."""

import hashlib
import json
import re
import uuid
from contextlib import suppress
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.utils.html import escape
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from batchyard.names import is_image_file
from batchyard.units import format_size
from portal.forms import params, steps
from portal.forms.files import Chosen, FilesField
from portal.forms.grid import GridField
from scheduler.apps.definition import Definition
from scheduler.apps.models import App
from scheduler.apps.params import as_text
from scheduler.batches.models import Batch
from scheduler.batches.needs import IMAGE_KEYS
from scheduler.batches.spec import NOT_AN_IMAGE
from scheduler.errors import Refusal
from scheduler.files.intake import Intake
from scheduler.hosts.models import Pool

Keys = dict[str, Any]

MAX_FILES_KEPT = 100
NEEDS = ("cpus", "memory", "disk", "gpus", "runtime", "time_limit", "require", "reach", *IMAGE_KEYS)
NAMED_FILES = {"env": "env", "image_file": "image"}
"""Fields for one more file, and the key that names it."""
PLAIN_KEYS = ("datasets", "grid", "trial", *NEEDS)
MORE = (*NEEDS, "resumable", "network", "encoding", "no_copies", "fresh_env")
SOURCES = {
    "none": _("Just one job"),
    "table": _("Each row of a table"),
    "each": _("Each file or folder"),
    "array": _("Each number in a range"),
}
REACHES = {
    Pool.HOME: _("Home: only this site's own hosts"),
    Pool.CAMPUS: _("Campus: campus hosts too"),
    Pool.FOREIGN: _("Foreign: any host"),
}


def _text(label: Any, help_text: Any = "", example: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": example, "dir": "auto"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


def _code(example: str, rows: int = 2) -> forms.Textarea:
    typed_exactly = {"spellcheck": "false", "autocapitalize": "off", "class": "font-monospace"}
    never_translated = {"dir": "ltr", "translate": "no"}
    return forms.Textarea({"placeholder": example, "rows": rows} | typed_exactly | never_translated)


def as_duration(seconds: int) -> str:
    """As it is typed: 90s, 10m or 2h."""
    size, unit = next(pair for pair in [(3600, "h"), (60, "m"), (1, "s")] if not seconds % pair[0])
    return f"{seconds // size}{unit}"


def show_needs(form: forms.Form, needs: Definition | Batch) -> None:
    """As the placeholders of its fields, which say what an empty one stands for."""
    shown = {
        "cpus": needs.cpus,
        "memory": needs.memory_bytes and format_size(needs.memory_bytes),
        "disk": needs.disk_bytes and format_size(needs.disk_bytes),
        "gpus": needs.gpus,
        "runtime": needs.runtime_seconds and as_duration(needs.runtime_seconds),
        "time_limit": needs.time_limit_seconds and as_duration(needs.time_limit_seconds),
        "resumable": ", ".join(needs.resumable),
    }
    for name in shown.keys() & form.fields.keys():
        form.fields[name].widget.attrs["placeholder"] = shown[name] or ""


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


class BatchForm(forms.Form):
    use_required_attribute = False

    key = forms.CharField(widget=forms.HiddenInput, required=False, initial=uuid.uuid4)
    trial = forms.IntegerField(widget=forms.HiddenInput, required=False)  # Sent by its button.
    name = _text(_("Name"), _("Optional. It helps you find the batch later."))
    files = FilesField(  # type: ignore[assignment]  # The metaclass takes it off the class.
        label=_("Files"), help_text=_("Your script and whatever it needs. Every job gets them.")
    )
    datasets = forms.Field(
        label=_("Datasets"),
        help_text=_("Every job can read each, in a folder of its name."),
        required=False,
        widget=forms.MultipleHiddenInput,
    )
    command = forms.CharField(
        label=_("Command"),
        help_text=_(
            "Put a table's column in braces to fill in its value. There is no shell, "
            "so pipes and redirections belong in a script."
        ),
        error_messages={"required": _("Say what each job should run.")},
        widget=_code("python3 fit.py --alpha {alpha}"),
    )
    outputs = forms.CharField(
        label=_("Outputs"),
        help_text=_(
            "What to bring back from each job, one on a line: fit.json, *.png or results/. "
            "What it prints always comes back."
        ),
        required=False,
        widget=_code("fit.json"),
    )

    source = forms.ChoiceField(
        label=_("Jobs"), choices=SOURCES, initial="none", widget=forms.RadioSelect
    )
    table = FilesField(
        label=pgettext_lazy("spreadsheet", "Table"),
        help_text=_(
            "CSV, TSV, Excel or JSON Lines, with headings. A column called “name” names the jobs."
        ),
        multiple=False,
    )
    each = FilesField(
        label=_("Inputs"),
        help_text=_("Files, a folder, or a zip or tar archive. {input} is each job's own."),
    )
    per = forms.ChoiceField(
        label=_("One job for"),
        choices={"file": _("each file"), "folder": _("each folder")},
        required=False,
    )
    unpack = forms.BooleanField(label=_("Unpack a lone archive"), required=False, initial=True)
    array = _text(
        pgettext_lazy("of numbers", "Range"),
        _("Such as 1-1000, 0-100:5 or 1,4,9-12. {index} is the job's number."),
        "1-1000",
    )
    grid = GridField(
        label=pgettext_lazy("of parameter values", "Grid"),
        help_text=_("Optional. Each job runs once for every combination of these values."),
        required=False,
        max_length=1_000_000,
        widget=_code("alpha = 0.1, 0.5, 1\nmethod = fast, exact"),
    )

    cpus = _text(_("CPUs for each job"))
    memory = _text(_("Memory for each job"), _("Such as 500MB or 2GB."))
    disk = _text(_("Disk for each job"), _("Such as 500MB or 2GB."))
    gpus = _text(_("GPUs for each job"))
    runtime = _text(_("Run time of each job"), _("Your best guess, such as 90s, 10m or 2h."))
    time_limit = _text(_("Time limit"), _("A job that runs longer is stopped and held."))
    resumable = _text(
        _("Checkpoint files"), _("They are saved, so that the job can go on from them elsewhere.")
    )
    require = forms.CharField(
        label=_("Requirement"),
        help_text=_("Chooses hosts by their attributes, which each host's page lists."),
        required=False,
        widget=_code("host.has_cvmfs && host.memory_gb >= 8"),
    )
    env = FilesField(
        label=pgettext_lazy("of software", "Environment"),
        help_text=_("A requirements.txt or environment.yml. Hosts install what it lists."),
        multiple=False,
    )
    fresh_env = forms.BooleanField(
        label=_("Choose the environment's versions anew"),
        help_text=_("Otherwise the same file gets the same versions as last time."),
        required=False,
        initial=False,
    )
    image_file = FilesField(
        label=_("Container image as a file"),
        help_text=_("A .sif, or a .tar from docker save or podman save."),
        multiple=False,
    )
    image = _text(_("Container image"), _("A name in a registry, or one of the files."))
    vm = _text(_("Virtual machine"), _("Its disk image, from among the files."))
    network = forms.BooleanField(label=_("Jobs need the network"), required=False, initial=False)
    reach = forms.ChoiceField(
        label=pgettext_lazy("how far jobs may go", "Reach"),
        help_text=_("A host sees the files of the jobs that it runs."),
        choices=REACHES,
        required=False,
    )
    encoding = _text(_("Encoding of the table"), _("Only if asked for, such as windows-1252."))
    no_copies = forms.BooleanField(
        label=_("Never run a job on two hosts at once"),
        help_text=_("For jobs that change things elsewhere. A slow host can then delay the end."),
        required=False,
        initial=False,
    )

    def __init__(self, app: App, *args: Any) -> None:
        super().__init__(*args)
        self.app, self.definition = app, app.version.definition
        self.chosen: dict[str, list[Chosen]] = {}
        self.files_lost = False
        self.fields |= steps.fields()
        self._show_defaults()
        if not app.is_script:
            self._fit_installed_app()
        if not self.definition.adds_jobs:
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
        # Django forgets a field's value once it has an error, and the files must be shown again.
        self.chosen = {
            name: files
            for name, files in self.cleaned_data.items()
            if isinstance(self.fields[name], FilesField)
        }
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
        """The keys of `scheduler.batches.spec.Submission`, as far as the form is filled in."""
        return self.keys_from(self.values)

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

    @property
    def idempotency_key(self) -> str:
        """The same for a double click, but not for someone who goes back and edits the form."""
        sent = json.dumps([self.cleaned_data["key"], self.submission])
        return hashlib.sha256(sent.encode()).hexdigest() if self.cleaned_data["key"] else ""

    def refuse(self, refusal: Refusal) -> None:
        """Show each fault at the field that it is about."""
        for fault in refusal.faults:
            names = (fault.field, fault.field.partition(".")[0])
            self.add_error(next((n for n in names if n in self.fields), None), str(fault))

    def refuse_files(self, refusal: Refusal) -> None:
        """The files were turned away, so what else seems wrong may only follow from that."""
        self.errors.clear()
        self.refuse(refusal)
        self.files_lost = True

    def faults(self) -> list[tuple[forms.BoundField | None, Any]]:
        return [
            (None if name == NON_FIELD_ERRORS else self[name], errors)
            for name, errors in self.errors.items()
        ]

    def keep_files(self, intake: Intake) -> None:
        """A browser empties file fields when a form is shown again, so hold on to the files."""
        new = [f for files in self.chosen.values() for f in files if f.sha256 in intake.files]
        with suppress(Refusal):
            for file in new[:MAX_FILES_KEPT]:
                file.keep(intake)
        self.files_lost |= not all(file.upload for file in new)
