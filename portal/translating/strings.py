"""A language's strings as a translator sees them."""

import re
from dataclasses import dataclass
from functools import lru_cache

from portal.translating import catalogues, placeholders, sources
from portal.translating.languages import Offered
from portal.translating.sources import Forms, Message


@dataclass(frozen=True)
class String:
    message: Message
    shipped: Forms | None
    edited: Forms | None

    @property
    def forms(self) -> Forms | None:
        return self.edited or self.shipped

    @property
    def originals(self) -> list[list[str]]:
        """The singular and any plural, each as words and placeholders in turn."""
        slots = f"({placeholders.PERCENT.pattern}|{placeholders.BRACES.pattern})"
        return [re.split(slots, text) for text in (self.message.text, self.message.plural) if text]

    def mentions(self, words: list[str], also: tuple[str, ...] = ()) -> bool:
        message = self.message
        texts = [message.text, message.plural, message.context, *(self.forms or ()), *also]
        everything = "\n".join(texts).casefold()
        return all(word in everything for word in words)


@dataclass(frozen=True)
class Progress:
    total: int
    untranslated: int
    edited: int

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means all."""
        return 100 * (self.total - self.untranslated) // self.total


def one(language: Offered, message: Message) -> String:
    shipped = sources.shipped(language.code).get(message)
    shipped = shipped or catalogues.of(language.code).from_libraries(message, language.plurals)
    return String(message, shipped, language.edits.get(message))


@lru_cache(maxsize=32)
def every(language: Offered) -> list[String]:
    return [one(language, message) for message in sources.messages().values()]


def progress(strings: list[String]) -> Progress:
    untranslated = sum(not string.forms for string in strings)
    return Progress(len(strings), untranslated, sum(bool(string.edited) for string in strings))


def search(strings: list[String], text: str, show: str) -> list[String]:
    """Those that match only by the name of a file come last."""
    if show == "untranslated":
        strings = [string for string in strings if not string.forms]
    elif show == "edited":
        strings = [string for string in strings if string.edited]
    if not (words := text.casefold().split()):
        return strings
    found = (string for string in strings if string.mentions(words, string.message.files))
    return sorted(found, key=lambda string: not string.mentions(words))
