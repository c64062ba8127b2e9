"""XML as BOINC speaks it: no DTD, no entities of its own, and no attributes that matter."""

import math
import re
from xml.sax.saxutils import escape

from lxml import etree

from scheduler.errors import Refusal
from scheduler.phrases import gettext as _

Element = etree._Element

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def parse(document: bytes) -> Element:
    """The root. The caller limits the size; libxml2 limits the depth, to 256."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(document.strip(), parser)
    except etree.XMLSyntaxError as error:
        text = _("The XML is not well formed: %(error)s. Write & as &amp; and < as &lt; in text.")
        raise Refusal("bad_xml", text, error=error.msg[:200]) from error
    if root.getroottree().docinfo.doctype:
        raise Refusal("bad_xml", _("The XML has a DOCTYPE, which is not accepted. Remove it."))
    return root


def text_of(parent: Element, path: str) -> str:
    return (parent.findtext(path) or "").strip()


def number_of(parent: Element, path: str) -> float:
    """BOINC writes 5, 5.000000 or 5e0. One that is missing or empty is 0."""
    typed = text_of(parent, path)
    try:
        number = float(typed or 0)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        text = _("<%(tag)s> must be a number, and is “%(typed)s”.")
        raise Refusal("bad_xml", text, tag=path, typed=typed[:40])
    return number


def flag_of(parent: Element, path: str) -> bool:
    """``<x/>`` and ``<x>1</x>`` are true."""
    return parent.find(path) is not None and text_of(parent, path) != "0"


def printable(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return _NOT_XML.sub("", text)


class Markup(str):
    """Text that is XML already."""


def tag(name: str, /, *children: object, **fields: object) -> Markup:
    """An element. ``fields`` are its first children: True is ``<x/>``, and None or False nothing.

    Whatever is not `Markup` is escaped.
    """
    inner = [
        f"<{key}/>\n" if value is True else f"<{key}>{_written(value)}</{key}>\n"
        for key, value in fields.items()
        if value is not None and value is not False
    ]
    return Markup(f"<{name}>{''.join([*inner, *map(_written, children)])}</{name}>\n")


def _written(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return str(value) if isinstance(value, int | float) else escape(printable(str(value)))
