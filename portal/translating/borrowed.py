"""Strings of Django, REST framework and allauth that we show, and that lack one of our languages.

Nothing imports this file. Naming a string here puts it in the catalogue of each language in which
its library has no translation, and in the editor.
"""

from django.utils.translation import gettext_noop

gettext_noop("Skip to main content")
