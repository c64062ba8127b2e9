"""The languages that the site offers."""

from django.conf import settings


def available() -> list[tuple[str, str]]:
    """Each language's code, and its name for itself."""
    return list(settings.LANGUAGES)
