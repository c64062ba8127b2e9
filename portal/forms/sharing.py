from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.utils.translation import gettext_lazy as _

from scheduler.batches import sharing
from scheduler.submitters.models import Submitter

ACCESS = {
    "read": _("Read-only: see it, fetch its results, and submit it again as their own"),
    "full": _("In full: also pause, retry, cancel and delete it"),
}


class SharingForm(forms.Form):
    group = forms.ModelChoiceField(Group.objects.none(), label=_("Group"), empty_label=None)
    access = forms.ChoiceField(
        label=_("What its members may do"), choices=ACCESS, initial="read", widget=forms.RadioSelect
    )

    def __init__(self, owner: Submitter, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.groups = sharing.groups_open_to(owner)
        self.fields["group"].queryset = self.groups  # type: ignore[attr-defined]
