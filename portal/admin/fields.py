from typing import Any

from django import forms
from django.db import models
from django.http import HttpRequest

from portal.forms.sizes import SizeField

SIZES: Any = {
    models.PositiveBigIntegerField: {
        "form_class": SizeField,
        "widget": forms.TextInput({"size": 12}),
    }
}


class GroupsAsCheckboxes:
    """For a ModelAdmin. Groups are few, and Django's two lists are hard work on a phone."""

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name != "groups":
            return super().formfield_for_dbfield(db_field, request, **kwargs)  # type: ignore[misc]
        groups = db_field.related_model.objects.order_by("name")
        return db_field.formfield(queryset=groups, widget=forms.CheckboxSelectMultiple)
