"""The languages that the site offers, and their edits, as this process last read them."""

import logging
import threading
import time
from dataclasses import dataclass, field
from functools import cached_property
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError

from portal.translating import markup, plurals, sources
from portal.translating.models import Language
from portal.translating.sources import Forms, Message

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Offered:
    """A language at one revision."""

    code: str
    name: str
    right_to_left: bool
    plural_forms: str
    revision: UUID | None = None
    edits: dict[Message, Forms] = field(default_factory=dict)

    @property
    def is_shipped(self) -> bool:
        return self.code in settings.PLURAL_FORMS

    @property
    def plurals(self) -> plurals.Plurals:
        return plurals.of(self.plural_forms)

    @cached_property
    def table(self) -> dict[tuple[str, bool], Forms]:
        """What pages get, by gettext's key and whether there is a count."""
        # An edit whose English an upgrade has changed is kept, but no longer fits.
        known = sources.messages() if self.edits else {}
        edits = {message: forms for message, forms in self.edits.items() if message.digest in known}
        return {
            (message.key, bool(message.plural)): tuple(
                markup.disarmed(form, message.plural or message.text) for form in forms
            )
            for message, forms in (sources.shipped(self.code) | edits).items()
        }


_SHIPPED = {
    code: Offered(code, name, code in settings.LANGUAGES_BIDI, settings.PLURAL_FORMS[code])
    for code, name in settings.LANGUAGES
}
_offered = _SHIPPED
_read_at = float("-inf")
_reading = threading.Lock()


def offered() -> dict[str, Offered]:
    return _offered


def available() -> list[tuple[str, str]]:
    """Each language's code, and its name for itself."""
    return [(language.code, language.name) for language in _offered.values()]


def keep_fresh() -> None:
    """Notice what other processes have changed, at the cost of one query a second."""
    global _read_at
    seconds = settings.TRANSLATIONS_POLL_SECONDS
    if seconds is None or time.monotonic() - _read_at < seconds:
        return
    try:
        reload()
    except DatabaseError as error:
        _read_at = time.monotonic()
        logger.warning("Edited translations could not be read: %s", error)


def reload() -> None:
    global _offered, _read_at
    with _reading:
        began = time.monotonic()
        _offered = _SHIPPED | {row.code: _read(row) for row in Language.objects.order_by("pk")}
        _read_at = began


def _read(row: Language) -> Offered:
    if (known := _offered.get(row.code)) and known.revision == row.revision:
        return known
    # If an upgrade ships a language that was added here, the shipped plural rule holds.
    given = _SHIPPED.get(row.code, row)
    language = Offered(row.code, given.name, given.right_to_left, given.plural_forms, row.revision)
    language.edits = {
        Message(edit.text, edit.context, edit.plural): tuple(edit.forms)
        for edit in row.edits.all()
        if not edit.plural or len(edit.forms) == len(language.plurals)
    }
    return language
