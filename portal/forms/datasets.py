"""Making a dataset, or a version of one, from a folder in the browser."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from batchyard.listings import NAME_PATTERN
from portal.forms.batch_fields import REACHES
from portal.forms.files import Chosen, FilesField
from scheduler.batches.sharing import groups_open_to
from scheduler.datasets.adding import BAD_NAME
from scheduler.errors import Refusal
from scheduler.hosts.models import Pool
from scheduler.submitters.models import Submitter


class DatasetForm(forms.Form):
    name = forms.RegexField(
        rf"\A{NAME_PATTERN}\Z",
        strip=True,
        label=_("Name"),
        help_text=_("Jobs find the dataset in a folder of this name."),
        error_messages={"invalid": BAD_NAME},
    )
    files = FilesField(  # type: ignore[assignment]  # The metaclass takes it off the class.
        label=_("Files"),
        help_text=_(
            "The whole folder. To keep run bits, or to send only what has changed, "
            "use the command line."
        ),
    )
    group = forms.ChoiceField(label=_("Shared with"), required=False)
    reach = forms.ChoiceField(
        label=pgettext_lazy("how far jobs may go", "Reach"),
        help_text=_("How far the batches of the group's other members may take it."),
        choices=REACHES,
        initial=Pool.CAMPUS,
        required=False,
    )

    def __init__(self, owner: Submitter, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if groups := [(group.name, group.name) for group in groups_open_to(owner)]:
            self.fields["group"].choices = [("", "—"), *groups]  # type: ignore[attr-defined]
        else:
            del self.fields["group"], self.fields["reach"]

    def clean_files(self) -> list[Chosen]:
        """The folder that was chosen is the dataset, and not a folder inside it."""
        if not (files := self.cleaned_data["files"]):
            raise forms.ValidationError(_("Choose the dataset's folder."))
        top = files[0].name.partition("/")[0] + "/"
        if all(file.name.startswith(top) for file in files):
            for file in files:
                file.name = file.name.removeprefix(top)
        return files

    @property
    def keys(self) -> dict[str, Any]:
        """Those of `adding.DatasetKeys`."""
        given = {key: value for key, value in self.cleaned_data.items() if value}
        return given | {"files": [file.as_key() for file in given["files"]]}

    def refuse(self, refusal: Refusal) -> None:
        for fault in refusal.faults:
            self.add_error(fault.field if fault.field in self.fields else None, str(fault))
