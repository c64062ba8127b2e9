"""The fields of the new-batch form: their labels, help and widgets."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from batchyard.units import format_size, parse_size
from portal.forms.files import FilesField
from portal.forms.grid import GridField
from portal.forms.submissions import SubmissionForm
from scheduler.apps.definition import Definition
from scheduler.batches.models import Batch
from scheduler.hosts.models import Pool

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


def code_area(example: str, rows: int = 2) -> forms.Textarea:
    typed_exactly = {"spellcheck": "false", "autocapitalize": "off", "class": "font-monospace"}
    never_translated = {"dir": "ltr", "translate": "no"}
    return forms.Textarea({"placeholder": example, "rows": rows} | typed_exactly | never_translated)


def as_duration(seconds: int) -> str:
    """As it is typed: 90s, 10m or 2h."""
    size, unit = next(pair for pair in [(3600, "h"), (60, "m"), (1, "s")] if not seconds % pair[0])
    return f"{seconds // size}{unit}"


def as_size(size: int) -> str:
    """As it is typed, and to the byte."""
    texts = (format_size(size), f"{size // 2**30} GiB", f"{size // 2**20} MiB")
    return next((text for text in texts if parse_size(text) == size), f"{size} B")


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


class BatchFields(SubmissionForm):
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
        widget=code_area("python3 fit.py --alpha {alpha}"),
    )
    outputs = forms.CharField(
        label=_("Outputs"),
        help_text=_(
            "What to bring back from each job, one on a line: fit.json, *.png or results/. "
            "What it prints always comes back."
        ),
        required=False,
        widget=code_area("fit.json"),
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
        widget=code_area("alpha = 0.1, 0.5, 1\nmethod = fast, exact"),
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
        widget=code_area("host.has_cvmfs && host.memory_gb >= 8"),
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
