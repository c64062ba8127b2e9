from typing import Any

from django import forms

from scheduler.batches.models import JobState


class JobFilter(forms.Form):
    state = forms.ChoiceField(choices=JobState.choices)
    q = forms.CharField()
    cause = forms.CharField()
    sort = forms.CharField(strip=False)
    after = forms.CharField()
    start = forms.IntegerField(min_value=0, max_value=2**31 - 1)

    def wanted(self) -> dict[str, Any]:
        """The parts of a query string that make sense. The rest is ignored."""
        self.full_clean()
        return self.cleaned_data
