"""A field for files. Each comes with the form, was uploaded before it, or is only described.

For a field ``f``, the parts named ``f`` are files, ``f-path`` gives each its path inside a
folder, and each ``f-known`` is a `Chosen` in JSON.
"""

import hashlib
from typing import Annotated, Any

import msgspec
from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from scheduler.files import uploads
from scheduler.files.intake import Intake
from scheduler.files.staging import blocks


class Chosen(msgspec.Struct, omit_defaults=True):
    name: str
    size: Annotated[int, msgspec.Meta(ge=0)]
    upload: str = ""
    sha256: str = ""  # Of a file that came with this request.

    def as_key(self) -> dict[str, Any]:
        """The file as a submission names it."""
        if self.upload:
            return {"name": self.name, "upload": self.upload}
        # A preview needs no more than a name and a size, so a stand-in will do for the hash.
        stand_in = hashlib.sha256(self.as_json().encode()).hexdigest()
        return {"name": self.name, "size": self.size, "sha256": self.sha256 or stand_in}

    def as_json(self) -> str:
        return msgspec.json.encode(self).decode()

    def keep(self, intake: Intake) -> None:
        """Turn a file that came with the request into an upload, which outlives the request."""
        upload = uploads.create(intake.submitter, self.size, name=self.name)
        with intake.files[self.sha256].open() as file:
            uploads.append(upload, 0, self.size, blocks(file))
        self.upload, self.sha256 = str(upload.pk), ""


class FilesInput(forms.Widget):
    needs_multipart_form = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return data.getlist(f"{name}-known"), files.getlist(name), data.getlist(f"{name}-path")


class FilesField(forms.Field):
    """Cleans to a list of `Chosen`. Unless ``multiple``, a new file replaces an earlier one."""

    widget = FilesInput
    default_error_messages = {"invalid": _("The list of files is damaged. Choose them again.")}

    def __init__(self, *, multiple: bool = True, **kwargs: Any) -> None:
        super().__init__(required=False, **kwargs)
        self.multiple = multiple

    def to_python(self, value: Any) -> list[Chosen]:
        known, parts, paths = value
        try:
            chosen = [msgspec.json.decode(text, type=Chosen) for text in known]
            named = zip(paths or [part.name for part in parts], parts, strict=True)
            chosen += [Chosen(path, part.size, sha256=part.sha256) for path, part in named]
        except (msgspec.DecodeError, ValueError) as error:
            raise ValidationError(self.error_messages["invalid"], "invalid") from error
        latest = list({file.name: file for file in chosen}.values())
        return latest if self.multiple else latest[-1:]
