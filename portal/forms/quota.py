from django import forms
from django.utils.translation import gettext_lazy as _

from portal.forms.sizes import SizeField


class QuotaRequestForm(forms.Form):
    wanted_bytes = SizeField(
        label=_("The quota that you need, in all"), help_text=_("With its unit, like 50GB.")
    )
    why = forms.CharField(
        label=_("What is it for?"), max_length=1000, widget=forms.Textarea({"rows": 3})
    )
