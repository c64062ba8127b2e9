"""The .po files that ship. They are read as they are, so nothing needs compiling."""

import hashlib
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import polib
from django.conf import settings
from django.utils.translation import to_locale

Forms = tuple[str, ...]
"""A translation: one text, or one for each plural form."""


@dataclass(frozen=True)
class Message:
    """A string in English."""

    text: str
    context: str = ""
    plural: str = ""
    comment: str = field(default="", compare=False)
    files: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, entry: polib.POEntry) -> Self:
        files = tuple(name for name, _line in entry.occurrences)
        return cls(entry.msgid, entry.msgctxt or "", entry.msgid_plural, entry.comment, files)

    @property
    def key(self) -> str:
        """What gettext looks up."""
        return f"{self.context}\x04{self.text}" if self.context else self.text

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.key}\0{self.plural}".encode()).hexdigest()[:10]

    def entry(self, forms: Forms) -> polib.POEntry:
        entry = polib.POEntry(msgid=self.text, msgctxt=self.context or None, comment=self.comment)
        entry.occurrences = [(name, "") for name in self.files]
        if self.plural:
            entry.msgid_plural, entry.msgstr_plural = self.plural, dict(enumerate(forms))
        else:
            entry.msgstr = forms[0]
        return entry


def forms_of(entry: polib.POEntry) -> Forms:
    if entry.msgid_plural:
        return tuple(text for _index, text in sorted(entry.msgstr_plural.items()))
    return (entry.msgstr,)


def path_of(code: str) -> Path:
    return settings.CATALOGUES_DIR / to_locale(code) / "LC_MESSAGES" / "django.po"


def template_path() -> Path:
    return settings.CATALOGUES_DIR / "django.pot"


def new_file(code: str, plural_forms: str) -> polib.POFile:
    file = polib.POFile(wrapwidth=0)
    file.metadata = {
        "Project-Id-Version": "Batchyard",
        "Language": to_locale(code),
        "MIME-Version": "1.0",
        "Content-Type": "text/plain; charset=UTF-8",
        "Content-Transfer-Encoding": "8bit",
        "Plural-Forms": plural_forms,
    }
    return file


@cache
def messages() -> dict[str, Message]:
    """Every string of the interface, by its digest."""
    found = map(Message.of, polib.pofile(str(template_path())))
    return {message.digest: message for message in found}


@cache
def shipped(code: str) -> dict[Message, Forms]:
    if code not in dict(settings.LANGUAGES) or not path_of(code).exists():
        return {}
    entries = polib.pofile(str(path_of(code))).translated_entries()
    return {Message.of(entry): forms_of(entry) for entry in entries}
