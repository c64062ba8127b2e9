from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from portal.translating.languages import Offered
from portal.translating.sources import Forms
from portal.translating.strings import String
from scheduler.submitters.models import Submitter

EXAMPLES_SHOWN = 6


class StringForm(forms.Form):
    """A box for each plural form, named by its index."""

    def __init__(self, language: Offered, string: String, data: Any = None) -> None:
        super().__init__(data, auto_id=f"{string.message.digest}-%s")
        self.string = string
        source = string.message.plural or string.message.text
        labels = map(_examples, language.plurals.examples) if string.message.plural else [""]
        looks = {
            "class": "form-control",
            "rows": min(len(source) // 55 + source.count("\n") + 1, 8),
            "lang": language.code,
            "dir": "rtl" if language.right_to_left else "ltr",
        }
        for index, label in enumerate(labels):
            self.fields[str(index)] = forms.CharField(
                label=label,
                required=False,
                strip=source == source.strip(),
                initial=string.forms[index] if string.forms else "",
                widget=forms.Textarea(looks),
            )

    @property
    def typed(self) -> Forms:
        return tuple(self.cleaned_data[name].replace("\r\n", "\n") for name in self.fields)


def _examples(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:EXAMPLES_SHOWN])) + "…" * (len(numbers) > EXAMPLES_SHOWN)


class LanguageForm(forms.Form):
    code = forms.CharField(
        label=_("Language code"),
        max_length=20,
        help_text=_(
            "Such as it, he or pt-BR. Readers can choose it at once, "
            "and see English where it has no translation."
        ),
        widget=forms.TextInput({"dir": "ltr", "autocapitalize": "none"}),
    )


class TranslatorForm(forms.Form):
    account = forms.ModelChoiceField(
        Submitter.objects.filter(is_active=True),
        to_field_name="username",
        label=_("Username"),
        widget=forms.TextInput({"autocapitalize": "none"}),
        error_messages={"invalid_choice": _("No active account has this name.")},
    )
