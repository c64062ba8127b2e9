"""Markup in a translation stays text.

Django trusts catalogues: its translate tags, ``format_html``, help texts and the admin all put
translations into pages unescaped. So a catalogue never hands out a character that HTML would act
on. It gives a stand-in, which is harmless anywhere and looks much the same. On the way out, a
page gets the escaped character in its place, and JSON and mail the character itself.
"""

import html
import json
import re

from django.http import HttpResponse, HttpResponseBase

TAG = re.compile(r"</?[A-Za-z][^<>]*>|&\w+;")
_MARK = "\N{INVISIBLE SEPARATOR}"
_STAND_INS = {character: alike + _MARK for character, alike in zip("<>\"'&", "‹›”’＆", strict=True)}


def disarmed(translation: str, source: str) -> str:
    """Only tags that the English ``source`` has, letter for letter, remain markup."""
    tags = TAG.findall(source)

    def replace(match: re.Match[str]) -> str:
        if match[0] in tags:
            tags.remove(match[0])
            return match[0]
        return re.sub(r"""[<>"']|&(?=[#\w])""", lambda one: _STAND_INS[one[0]], match[0])

    return re.sub(rf"""{TAG.pattern}|[<>"']|&[#\w]""", replace, translation)


def as_text(text: str) -> str:
    for character, stand_in in _STAND_INS.items():
        text = text.replace(stand_in, character)
    return text


def _in_json(text: str) -> str:
    return json.dumps(text)[1:-1]


_IN_MARKUP = {stand_in: html.escape(real) for real, stand_in in _STAND_INS.items()}
_ENCODINGS = {
    "text/html": _IN_MARKUP,
    "text/xml": _IN_MARKUP,
    "json": {
        spelling: _in_json(real)
        for real, stand_in in _STAND_INS.items()
        for spelling in (stand_in, _in_json(stand_in))
    },
}


def restore(response: HttpResponseBase) -> None:
    """Put the translator's own characters back, as text. Users' files are left alone."""
    if not isinstance(response, HttpResponse) or "Content-Disposition" in response:
        return
    content = response.content
    if _MARK.encode() not in content and _in_json(_MARK).encode() not in content:
        return
    for kind, replacements in _ENCODINGS.items():
        if kind in response.get("Content-Type", ""):
            for stand_in, real in replacements.items():
                content = content.replace(stand_in.encode(), real.encode())
            response.content = content
