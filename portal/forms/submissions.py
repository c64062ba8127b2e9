"""What the forms for a batch and for a pipeline share: files that are kept, and faults."""

import hashlib
import json
import uuid
from contextlib import suppress
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS

from portal.forms.files import Chosen, FilesField
from portal.snippets.writing import Snippets
from scheduler.batches.again import Earlier
from scheduler.errors import Refusal
from scheduler.files.intake import Intake

Keys = dict[str, Any]

MAX_FILES_KEPT = 100


class SubmissionForm(forms.Form):
    use_required_attribute = False
    page: str
    earlier: Earlier | None = None

    key = forms.CharField(widget=forms.HiddenInput, required=False, initial=uuid.uuid4)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.chosen: dict[str, list[Chosen]] = {}
        self.files_lost = False

    def clean(self) -> None:
        # Django forgets a field's value once it has an error, and the files must be shown again.
        self.chosen = {
            name: files
            for name, files in self.cleaned_data.items()
            if isinstance(self.fields[name], FilesField)
        }

    @cached_property
    def submission(self) -> Keys:
        """The keys of `scheduler.batches.spec.Submission`, as far as the form is filled in."""
        raise NotImplementedError

    def snippets(self, site: str) -> Snippets:
        """The lines that would submit the same."""
        raise NotImplementedError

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
