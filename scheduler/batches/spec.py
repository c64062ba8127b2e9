"""The keys of a submission, which are the same in batch.toml, the API and the form."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from batchyard.names import is_image_file
from scheduler import keys
from scheduler.files.names import check_output
from scheduler.pipelines.keys import OF_PIPELINES, PipelineKeys
from scheduler.steps.keys import StepKeys
from scheduler.steps.kinds import TAKING, StepKind

NAMES_A_FILE = ("env", "image", "vm")
"""Each of these keys takes the name of one of ``files``, or the file itself."""
NOT_AN_IMAGE = gettext_lazy("An image's file must end in .sif, .tar, .tar.gz or .tgz.")
SOURCES = ("table", "each", "array", "jobs", *TAKING)
OF_ROUNDS = ("open", "close_after", "rounds", "adaptive")
NEWER_KEYS = ("warm", "env", "fresh_env", "datasets", *OF_ROUNDS, *StepKind.values, *OF_PIPELINES)
"""Apps and scripts may have had parameters with these names first, and keep them."""
_SPAN = re.compile(r"(\d{1,15})(?: *(?:-|–|\.\.) *(\d{1,15})(?: *: *([1-9]\d{0,14}))?)?", re.ASCII)


class FileKeys(keys.Keys):
    """A file's name in the job's folder, and one source: content, upload or sha256."""

    name = serializers.CharField(trim_whitespace=False, max_length=2000)
    executable = serializers.BooleanField(required=False)
    content = serializers.CharField(required=False, allow_blank=True, trim_whitespace=False)
    upload = serializers.CharField(required=False, max_length=500)
    sha256 = serializers.RegexField(r"\A[0-9a-fA-F]{64}\Z", required=False)
    size = serializers.IntegerField(required=False, min_value=0, max_value=2**50)

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if isinstance(data, str):
            text = _("“%(name)s” is only a name. Send the file itself (with curl, after an @).")
            raise ValidationError(text % {"name": data[:100]})
        given = super().to_internal_value(data)
        if not given.keys() & {"content", "upload", "sha256"}:
            raise ValidationError(_("Give the file's content, upload or sha256."))
        return given


class EachKeys(FileKeys):
    input = serializers.CharField(required=False, trim_whitespace=False, max_length=1000)


class JobKeys(keys.Keys):
    name = keys.ArgumentField(required=False)
    params = keys.NamedValues(child=keys.ValueField(), required=False)
    files = keys.OneOrMore(child=FileKeys(), required=False)


class Array(NamedTuple):
    spans: list[tuple[int, int, int]]
    """The arguments of ranges."""
    width: int = 0
    """The digits of the longest number that was typed with a leading zero."""


class ArrayField(serializers.CharField):
    """``1-1000``, ``001-100``, ``0-100:5`` or ``1,4,9-12``."""

    def run_validation(self, data: Any = serializers.empty) -> Any:
        spans: list[tuple[int, int, int]] = []
        padded: list[str] = []
        for part in super().run_validation(data).split(",", 1000):
            if not (match := _SPAN.fullmatch(part.strip())):
                raise ValidationError(_("Write a range like 1-1000, 0-100:5 or 1,4,9-12."))
            first, last = int(match[1]), int(match[2] or match[1])
            if last < first or (spans and first < spans[-1][1]):
                raise ValidationError(_("Write the numbers in rising order, each just once."))
            spans.append((first, last + 1, int(match[3] or 1)))
            padded += [n for n in match.group(1, 2) if n and n != "0" and n.startswith("0")]
        return Array(spans, max(map(len, padded), default=0))


class PriorityField(serializers.IntegerField):
    """Orders a submitter's own batches, higher first. It takes nothing from anyone else."""

    LIMIT = 1_000_000

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=-self.LIMIT, max_value=self.LIMIT, **options)


class RoundsField(serializers.IntegerField):
    """How many rounds an open batch's script expects in all."""

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=1, max_value=1_000_000, **options)


class Again(keys.Keys):
    again = serializers.IntegerField(required=False, min_value=1, max_value=2**63 - 1)
    without = keys.OneOrMore(
        child=serializers.CharField(trim_whitespace=False, max_length=2000), required=False
    )


class Submission(keys.NeedsKeys, Again, StepKeys, PipelineKeys):
    name = serializers.CharField(required=False, allow_blank=True, max_length=200)
    app = serializers.CharField(required=False, max_length=200)
    command = keys.CommandField(required=False)
    params = keys.NamedValues(child=keys.ValueField(), required=False)
    files = keys.OneOrMore(child=FileKeys(), required=False)
    outputs = keys.OneOrMore(child=serializers.CharField(), required=False, max_length=1000)
    datasets = keys.OneOrMore(
        child=serializers.CharField(max_length=300),
        required=False,
        max_length=16,
        help_text="Each is NAME, GROUP/NAME or NAME@VERSION.",
    )
    table = FileKeys(required=False)
    priority = PriorityField(required=False)
    trial = serializers.IntegerField(required=False, min_value=0, max_value=20)
    open = serializers.BooleanField(required=False, help_text="Its jobs are added in rounds.")
    close_after = keys.DurationField(source="close_after_seconds", required=False)
    rounds = RoundsField(source="expected_rounds", required=False, help_text="For the forecast.")
    adaptive = serializers.BooleanField(
        required=False, help_text="False gives a round's next job to whichever host asks first."
    )
    copies = serializers.BooleanField(required=False)
    fresh_env = serializers.BooleanField(required=False, help_text="Choose its versions anew.")
    encoding = serializers.CharField(required=False, max_length=40)
    each = keys.OneOrMore(child=EachKeys(), required=False, allow_empty=False)
    per = keys.WordField(["file", "folder"], required=False)
    unpack = serializers.BooleanField(required=False)
    array = ArrayField(required=False)
    grid = keys.NamedValues(
        child=keys.OneOrMore(child=keys.ValueField(), allow_empty=False), required=False
    )
    jobs = serializers.ListField(child=JobKeys(), required=False, allow_empty=False)

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        for key in NAMES_A_FILE if isinstance(data, Mapping) else ():
            if isinstance(file := data.get(key), Mapping):
                if key == "image" and not is_image_file(str(file.get("name"))):
                    raise ValidationError({key: [NOT_AN_IMAGE]})
                files = data.get("files") or []
                files = [*(files if isinstance(files, list) else [files]), file]
                data = {**data, key: file.get("name"), "files": files}
        return super().to_internal_value(data)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if len(given := [key for key in SOURCES if key in attrs]) > 1:
            text = _("“%(one)s” and “%(other)s” both list the jobs. Keep one of them.")
            raise ValidationError(text % {"one": given[0], "other": given[1]})
        stages = {f"stages.{name}.": stage for name, stage in attrs.get("stages", {}).items()}
        for place, given in ({"": attrs} | stages).items():
            if _is_whole_line(command := given.get("command", []), attrs):
                try:
                    given["command"] = self.fields["command"].run_validation(command[0])
                except ValidationError as error:
                    raise ValidationError({f"{place}command": error.detail}) from None
        return attrs


class Extension(keys.Keys):
    by = keys.DurationField()


class Retry(keys.Keys):
    cause = serializers.CharField(required=False, max_length=200, help_text="From `failures/`.")
    cpus = keys.NeedsKeys._declared_fields["cpus"]
    memory = keys.NeedsKeys._declared_fields["memory"]
    disk = keys.NeedsKeys._declared_fields["disk"]
    gpus = keys.NeedsKeys._declared_fields["gpus"]
    time_limit = keys.NeedsKeys._declared_fields["time_limit"]
    resumable = keys.OneOrMore(
        child=serializers.CharField(), allow_empty=False, max_length=100, required=False
    )

    def validate_resumable(self, patterns: list[str]) -> list[str]:
        return [check_output(pattern) for pattern in patterns]


def file_names(spec: Mapping[str, Any]) -> list[str]:
    """The files that a submission sends to any of its jobs."""
    own = (file for job in spec.get("jobs", []) for file in job.get("files", []))
    files = [*spec.get("files", []), *spec.get("each", []), *own]
    return list(dict.fromkeys(file["name"].removeprefix("./") for file in files))


def has_own_command(spec: Mapping[str, Any]) -> bool:
    return "command" in spec or "stages" in spec


def _is_whole_line(command: list[str], spec: Mapping[str, Any]) -> bool:
    """Whether the command is one quoted argument, like "echo {index}", and no program's name."""
    if len(command) != 1:
        return False
    has_spaces = re.search(r"\s", re.sub(r"\{[^{}]+\}", "", command[0]))
    return bool(has_spaces) and command[0].removeprefix("./") not in file_names(spec)
