"""Putting the site's translations in front of those that Django and other libraries bring.

Django has no public way to supply a catalogue, so `install` replaces three private names.
tests/languages/test_catalogues.py pins them.
"""

from functools import cache

from django.utils import translation
from django.utils.translation import trans_real

from portal.translating import languages
from portal.translating.plurals import Plurals
from portal.translating.sources import Forms, Message


class Catalogue(trans_real.DjangoTranslation):
    """It looks the language up at each use, so there is no cache to clear after an edit."""

    def gettext(self, message: str) -> str:
        language = languages.offered().get(self.language())
        if language and (forms := language.table.get((message, False))):
            return forms[0]
        return super().gettext(message)

    def ngettext(self, msgid1: str, msgid2: str, n: int) -> str:
        language = languages.offered().get(self.language())
        if language and (forms := language.table.get((msgid1, True))):
            return forms[language.plurals.form_for(abs(int(n)))]
        return super().ngettext(msgid1, msgid2, n)

    def from_libraries(self, message: Message, plurals: Plurals) -> Forms | None:
        """The translation that Django or another library has, if any."""
        held = self._catalog  # type: ignore[attr-defined]
        if not message.plural:
            return (held[message.key],) if message.key in held else None
        if (message.key, 0) not in held:
            return None
        return tuple(held.plural(message.key, counts[-1]) for counts in plurals.examples)


of = cache(Catalogue)


def _is_right_to_left() -> bool:
    language = languages.offered().get(translation.get_language())
    return language.right_to_left if language else trans_real.get_language_bidi()


def install() -> None:
    trans_real.translation = of
    trans_real._default = None  # type: ignore[attr-defined]
    translation._trans.get_language_bidi = _is_right_to_left  # type: ignore[attr-defined]
