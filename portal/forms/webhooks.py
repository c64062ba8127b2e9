from django import forms
from django.utils.translation import gettext_lazy as _

from scheduler.webhooks.models import Event


class WebhookForm(forms.Form):
    url = forms.CharField(
        label=_("Address"), widget=forms.URLInput({"dir": "ltr", "autocomplete": "off"})
    )
    events = forms.MultipleChoiceField(
        label=_("Events"),
        choices=Event.choices,
        initial=[Event.PAUSED, Event.FINISHED, Event.REJECTED],
        error_messages={"required": _("Choose at least one event.")},
        widget=forms.CheckboxSelectMultiple,
    )
