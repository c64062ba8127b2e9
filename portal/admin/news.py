from django import forms
from django.contrib import admin
from django.db import models

from portal.admin.languages import InEachLanguage
from scheduler.site.models import Article


@admin.register(Article)
class ArticleAdmin(InEachLanguage):
    list_display = ["title", "published_at", "public"]
    ordering = ["-published_at"]
    translated_fields = ["title", "text"]
    own_fields = ["published_at", "public"]
    formfield_overrides = InEachLanguage.formfield_overrides | {
        models.DateTimeField: {
            "form_class": forms.DateTimeField,
            "widget": forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
        }
    }
