"""A field that django-modeltranslation keeps in a column for each language, as a table."""

from django.conf import settings
from django.db.models import Model
from modeltranslation.utils import build_localized_fieldname

Texts = dict[str, str]
"""By language code."""


def read(row: Model, field: str) -> Texts:
    return {
        language: text
        for language in settings.MODELTRANSLATION_LANGUAGES
        if (text := getattr(row, build_localized_fieldname(field, language)))
    }


def write(row: Model, field: str, texts: Texts) -> None:
    """Set the languages that are given and have a column."""
    limit = row._meta.get_field(field).max_length  # type: ignore[union-attr]
    for language in texts.keys() & set(settings.MODELTRANSLATION_LANGUAGES):
        setattr(row, build_localized_fieldname(field, language), texts[language][:limit])


def follow(row: Model, field: str, old: Texts, new: Texts) -> None:
    """Write the languages in which app.toml has changed. An admin's words stay in the others."""
    changed = (code for code in old | new if old.get(code) != new.get(code))
    write(row, field, {code: new.get(code, "") for code in changed})
