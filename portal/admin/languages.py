"""Editing text that the database keeps in each language."""

from typing import Any

from django import forms
from django.conf import settings
from django.db import models
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import get_language_info
from modeltranslation.admin import TranslationAdmin
from modeltranslation.utils import build_localized_fieldname

from portal.admin.base import Logged


def label_with_language(column: Any) -> str:
    language = get_language_info(column.language)["name_translated"]
    return capfirst(f"{column.translated_field.verbose_name} ({language})")


class InEachLanguage(Logged, TranslationAdmin):
    """``own_fields`` come first, then a section for each language, folded while it is empty."""

    own_fields: list[str]
    translated_fields: list[str]
    formfield_overrides = {
        models.TextField: {"widget": forms.Textarea({"rows": 5})},
        models.DateTimeField: {
            "form_class": forms.DateTimeField,
            "widget": forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
        },
    }

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        sections: list[Any] = [(None, {"fields": self.own_fields})]
        for code in settings.MODELTRANSLATION_LANGUAGES:
            names = [build_localized_fieldname(name, code) for name in self.translated_fields]
            written = code == settings.LANGUAGE_CODE or any(getattr(obj, n, "") for n in names)
            heading = capfirst(get_language_info(code)["name_translated"])
            sections.append(
                (heading, {"fields": names, "classes": [] if written else ["collapse"]})
            )
        return sections

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and hasattr(db_field, "translated_field"):
            field.label = capfirst(db_field.translated_field.verbose_name)
            field.widget.attrs |= {"lang": db_field.language, "dir": "auto"}
        return field
