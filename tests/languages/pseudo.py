"""A language that has marked strings in full-width letters, so plain ones betray the unmarked.

with pseudo.language() as lookups:
    response = client.get("/", headers=pseudo.HEADERS)
assert pseudo.unmarked(response, known=["submitter"]) == []
assert lookups.untranslated("pl") == []

An account or a mail's recipient gets it from ``language=pseudo.CODE``.
"""

import json
import re
from contextlib import contextmanager
from html.parser import HTMLParser
from unittest import mock

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils import translation
from django.utils.translation import trans_real

from portal.translating import catalogues, languages, markup, placeholders, plurals, sources
from portal.translating.sources import Message
from scheduler.apps import columns
from scheduler.apps.models import App, Label

CODE = "qps"
HEADERS = {"Accept-Language": CODE}
NAMES = ["Batchyard", "UTC"]
"""The same in every language."""

_KEPT = "|".join(p.pattern for p in (placeholders.PERCENT, placeholders.BRACES, markup.TAG))
_WORD = re.compile(r"[A-Za-z]{2,}")
_NO_WORDS = re.compile(r"\w+://\S+|\S+@\S+\.\w+|\{\w+\}")  # Addresses and {placeholders}.


def widened(text):
    return re.sub(f"{_KEPT}|(?P<letter>[A-Za-z])", _widen, text)


def _widen(match):
    return chr(ord(match[0]) + 0xFEE0) if match["letter"] else match[0]


class Lookups(set):
    """The `Message` of each string that was asked for."""

    def untranslated(self, code):
        """Those that neither our catalogue nor a library's has in a shipped language."""
        ours, rule = sources.shipped(code), plurals.of(settings.PLURAL_FORMS[code])
        theirs = catalogues.of(code).from_libraries
        missing = (m for m in self if m not in ours and not theirs(m, rule))
        return sorted(missing, key=lambda message: message.key)

    def to_borrow(self):
        """The lines that portal/translating/borrowed.py lacks for these strings."""
        codes = [code for code in settings.PLURAL_FORMS if code != settings.LANGUAGE_CODE]
        missing = {message for code in codes for message in self.untranslated(code)}
        return sorted(_call(m) for m in missing if m.digest not in sources.messages())


def _call(message):
    name = f"{'n' * bool(message.plural)}{'p' * bool(message.context)}gettext_lazy"
    texts = filter(None, [message.context, message.text, message.plural])
    return f"{name}({', '.join(json.dumps(text, ensure_ascii=False) for text in texts)})"


class _Catalogue(catalogues.Catalogue):
    def __init__(self, lookups):
        super().__init__(CODE)
        self.lookups = lookups

    def _note(self, key, plural=""):
        context, _, text = key.rpartition("\x04")
        message = Message(text, context, plural.rpartition("\x04")[2])
        # Some libraries translate what is translated already, or has no words.
        if _WORD.search(re.sub(_KEPT, "", text)) and not re.search("[ａ-ｚ]", text):
            self.lookups.add(message)
        return message

    def gettext(self, message):
        return widened(self._note(message).text)

    def ngettext(self, msgid1, msgid2, n):
        message = self._note(msgid1, msgid2)
        return widened(message.text if n == 1 else message.plural)


@contextmanager
def language():
    """Offer the pseudo-language, and make it the active one until a request ends."""
    lookups, real = Lookups(), trans_real.translation
    wide = _Catalogue(lookups)
    offer = {CODE: languages.Offered(CODE, widened("Pseudo"), False, settings.PLURAL_FORMS["en"])}
    with (
        mock.patch.object(trans_real, "translation", lambda c: wide if c == CODE else real(c)),
        mock.patch.object(languages, "_SHIPPED", languages._SHIPPED | offer),
        mock.patch.object(languages, "_offered", languages._offered | offer),
        translation.override(CODE),
    ):
        yield lookups


def app_texts():
    """For ``known``: the English of those texts of apps that every shipped language has."""
    fields = {App: ["title", "description"], Label: ["text", "help"]}
    tables = [columns.read(row, f) for m in fields for row in m.objects.all() for f in fields[m]]
    return [texts["en"] for texts in tables if len(texts) == len(settings.LANGUAGES)]


def unmarked(thing, known=()):
    """The texts in a page, an API error, a mail or a string that hold plain words.

    ``known`` is users' data, which is left as it was typed.
    """
    given = sorted({*NAMES, *map(str, known)} - {""}, key=len, reverse=True)
    words = (r"\s+".join(map(re.escape, text.split())) for text in given)
    data = re.compile(rf"(?<![A-Za-z])(?:{'|'.join(words)})(?![A-Za-z])")
    texts = (" ".join(text.split()) for text in _texts(thing))
    left = (text for text in texts if _WORD.search(data.sub("", _NO_WORDS.sub("", text))))
    return list(dict.fromkeys(left))


def _texts(thing):
    if isinstance(thing, str):
        return thing.splitlines()
    if isinstance(thing, EmailMessage):
        pages = [_Visible(content).texts for content, _type in getattr(thing, "alternatives", [])]
        return [thing.subject, *thing.body.splitlines(), *(text for p in pages for text in p)]
    if "json" in thing["Content-Type"]:
        problem = json.loads(thing.content)
        return [problem["detail"], *(fault["detail"] for fault in problem["errors"])]
    return _Visible(thing.content.decode()).texts


class _Visible(HTMLParser):
    VERBATIM = {"script", "style", "code", "pre", "kbd", "samp", "bdi", "textarea"}
    VOID = {"br", "col", "hr", "img", "input", "link", "meta", "source", "wbr"}
    READ = {"title", "placeholder", "aria-label", "aria-valuetext", "alt", "label", "hx-confirm"}
    # A data- attribute is for people if it has words with spaces between, or one capitalised word.
    SENTENCE = re.compile(r"(?![\[{.#/]).*\S\s+\S.*|[A-Z][a-z]+[.…!]?", re.DOTALL)

    def __init__(self, html):
        super().__init__()
        self.texts, self._open = [], []
        self.feed(html)

    def _is_verbatim(self):
        return any(verbatim for _tag, verbatim in self._open)

    def handle_starttag(self, tag, attrs):
        attrs = {name: value or "" for name, value in attrs}
        exempt = attrs.get("translate") == "no"
        if not (exempt or self._is_verbatim()):
            self.texts += [
                value for name, value in attrs.items() if self._is_read(tag, name, attrs)
            ]
        if tag not in self.VOID:
            self._open.append((tag, exempt or tag in self.VERBATIM))

    def _is_read(self, tag, name, attrs):
        if name == "value":
            return tag == "input" and attrs.get("type") in ("submit", "button", "reset")
        return name in self.READ or (name[:5] == "data-" and self.SENTENCE.fullmatch(attrs[name]))

    def handle_endtag(self, tag):
        tags = [name for name, _verbatim in self._open]
        if tag in tags:
            del self._open[len(tags) - 1 - tags[::-1].index(tag) :]

    def handle_data(self, data):
        if not self._is_verbatim():
            self.texts.append(data)
