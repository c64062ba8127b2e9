from django import forms

from scheduler.volunteers.models import Volunteer


class CpuLimitsForm(forms.ModelForm):
    class Meta:
        model = Volunteer
        fields = ["cores_percent", "time_percent", "while_in_use"]
