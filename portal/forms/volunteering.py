from typing import Any

from django import forms

from portal.forms.preferences import PreferencesForm
from scheduler.hosts.preferences import Preferences
from scheduler.submitters.models import Submitter
from scheduler.volunteers.models import CPU_LIMITS, Volunteer


class WorkForm(PreferencesForm):
    """A host's preferences, for all of a volunteer's."""

    def __init__(self, account: Submitter, data: Any = None) -> None:
        current = Preferences(**Volunteer.of(account).preferences)
        scripts = account.hosts.enrolled().filter(allow_scripts=True).exists()
        super().__init__(current, account, data, scripts=scripts)


class CpuLimitsForm(forms.ModelForm):
    class Meta:
        model = Volunteer
        fields = CPU_LIMITS
