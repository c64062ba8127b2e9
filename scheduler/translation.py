"""The database text that django-modeltranslation keeps in each language."""

from modeltranslation.translator import TranslationOptions, register

from scheduler.apps.models import App, Label
from scheduler.site.models import Article


@register(App)
class AppTranslation(TranslationOptions):
    fields = ("title", "description")


@register(Label)
class LabelTranslation(TranslationOptions):
    fields = ("text", "help")


@register(Article)
class ArticleTranslation(TranslationOptions):
    fields = ("title", "text")
