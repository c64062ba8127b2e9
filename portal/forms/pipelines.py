"""The form for a pipeline: its pipeline.toml, and the files that go with it."""

from functools import cached_property
from typing import Any, cast

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from portal.forms import toml
from portal.forms.again import Kept
from portal.forms.batch_fields import code_area
from portal.forms.files import FilesField
from portal.forms.submissions import Keys, SubmissionForm
from portal.snippets.submissions import for_pipeline
from portal.snippets.writing import Snippets
from scheduler.batches import written
from scheduler.batches.again import Earlier
from scheduler.errors import Refusal

FILE_NAME = "pipeline.toml"
EXAMPLE = """\
[stages.count]
command = "seq 1000000"

[stages.keep]
command = "sed -n /77777/p"

[[edges]]
from = "count"
to = "keep"
"""


class PipelineForm(SubmissionForm):
    page = "submitting/pipeline.html"
    title = _("Your own pipeline")
    description = _("Commands that run at the same time, each on its host, and pass items along.")

    pipeline = forms.CharField(
        label=FILE_NAME,
        help_text=_("Each stage with its command, and the edges between them."),
        required=False,
        strip=False,
        widget=code_area(EXAMPLE, rows=18),
    )
    pipeline_file = forms.FileField(
        label=_("Or open it from a file"), required=False, allow_empty_file=True
    )
    files = FilesField(  # type: ignore[assignment]  # The metaclass takes it off the class.
        label=_("Files"), help_text=_("Your scripts and whatever they need. Every stage gets them.")
    )
    keep = forms.Field(widget=forms.MultipleHiddenInput, required=False)

    def __init__(self, earlier: Earlier | None, *args: Any) -> None:
        super().__init__(*args)
        self.earlier, self.starts_ready = earlier, bool(earlier)
        self._written: Keys = {}
        self._before = earlier.keys() if earlier else {}
        self._before.pop("copies", None)  # No pipeline has any.
        self.kept = {"files": Kept.rows({f.name: f for f in earlier.files()} if earlier else {})}
        if earlier:
            self.initial["pipeline"] = toml.pipeline_text(self._before)
            self.initial["keep"] = [row.label for row in self.kept["files"]]

    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        try:
            self._written = written.read(self._source(), FILE_NAME)
            if not self._written.keys() & {"stages", "stage"}:
                text = _("Give each stage a section such as [stages.read], with a “command”.")
                raise Refusal("invalid", str(text))
            kept = [file.name for file in self.earlier.files()] if self.earlier else []
            written.check_sent(self._written, [file.name for file in self.chosen["files"]] + kept)
        except Refusal as refusal:
            self.refuse(refusal)

    def _source(self) -> str:
        """A file that is chosen replaces the text, also in the form as it is shown again."""
        if not (file := self.cleaned_data["pipeline_file"]):
            return self.cleaned_data["pipeline"].removeprefix("\N{BYTE ORDER MARK}")
        source = written.text_of(file)
        self.data = data = cast(QueryDict, self.data).copy()
        data["pipeline"] = source
        return source

    @cached_property
    def submission(self) -> Keys:
        keys = self._written | {"files": [file.as_key() for file in self.chosen.get("files", [])]}
        if not self.earlier:
            return keys
        ticked = self["keep"].value() or []
        without = [row.label for row in self.kept["files"] if row.label not in ticked]
        keys |= {"again": self.earlier.batch.pk} | ({"without": without} if without else {})
        return dict.fromkeys(self._before, "") | keys

    def snippets(self, site: str) -> Snippets:
        return for_pipeline(site, self.submission)

    def refuse(self, refusal: Refusal) -> None:
        for fault in refusal.faults:
            self.add_error("files" if fault.field.startswith("files") else "pipeline", str(fault))
