from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from batchyard.units import format_size
from scheduler.batches.models import Batch


class RetryForm(forms.Form):
    """Its fields are the keys of `scheduler.batches.spec.Retry`, which checks them."""

    cause = forms.CharField(required=False)
    memory = forms.CharField(
        label=_("Memory for each job"), help_text=_("Such as 500MB or 2GB."), required=False
    )
    cpus = forms.CharField(label=_("CPUs for each job"), required=False)

    def __init__(self, batch: Batch, *args: Any) -> None:
        super().__init__(*args)
        memory = format_size(batch.memory_bytes) if batch.memory_bytes else ""
        self.fields["memory"].widget.attrs.update(placeholder=memory, dir="auto")
        self.fields["cpus"].widget.attrs.update(placeholder=batch.cpus, inputmode="numeric")

    @property
    def given(self) -> dict[str, str]:
        return {name: text for name in self.fields if (text := self.data.get(name, "").strip())}
