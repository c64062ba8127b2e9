"""For the admin's page of an app."""

from typing import Any

from django import forms
from django.db import models
from django.http import HttpRequest
from modeltranslation.admin import TranslationStackedInline

from scheduler.apps.models import Label


class LabelInline(TranslationStackedInline):
    """The rows come from app.toml. Admins change their words."""

    model = Label
    fields = ["text", "help"]
    classes = ["collapse"]
    formfield_overrides = {
        models.CharField: {"widget": forms.TextInput({"class": "vLargeTextField", "dir": "auto"})}
    }
    can_delete = False

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
