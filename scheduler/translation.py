"""The database text that django-modeltranslation keeps in each language."""

from modeltranslation.translator import TranslationOptions, register

from scheduler.apps.models import App


@register(App)
class AppTranslation(TranslationOptions):
    fields = ("title", "description")
