from copy import deepcopy
from typing import Any

from django import forms

from portal.forms.batch_fields import BatchFields, show_needs
from scheduler.batches.models import Batch
from scheduler.batches.spec import Retry


class RetryForm(forms.Form):
    """Its fields are the keys of `Retry`, which checks them."""

    cause = forms.CharField(required=False)

    def __init__(self, batch: Batch, *args: Any) -> None:
        super().__init__(*args)
        for name in Retry._declared_fields:
            if name in BatchFields.base_fields:
                self.fields[name] = deepcopy(BatchFields.base_fields[name])
        if not batch.mixed:
            show_needs(self, batch)

    @property
    def given(self) -> dict[str, str]:
        return {name: text for name in self.fields if (text := self.data.get(name, "").strip())}
