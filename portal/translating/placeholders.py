"""Whether a translation can take its source's place without breaking the code that fills it."""

import re
from collections.abc import Iterator

from django.utils.translation import gettext as _

from portal.translating import markup
from portal.translating.plurals import Plurals
from portal.translating.sources import Forms, Message

PERCENT = re.compile(r"%(?:%|(?:\(\w+\))?[#0+-]?\d*(?:\.\d+)?[sdifgr])?")
BRACES = re.compile(r"\{\{|\}\}|\{[^{}]*\}|[{}]")
_COUNT = re.compile(r"%\((count|counter|n|num|number)\).*|\{(count|n|num|number)\}")
_BEFORE_WORD = re.compile(r"(%\(\w+\)[sd]) (\w+)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def faults(message: Message, forms: Forms, plurals: Plurals) -> Iterator[tuple[int, str]]:
    """What is wrong, each with the index of its form."""
    expected = len(plurals) if message.plural else 1
    if len(forms) != expected:
        text = _("Plural forms: %(given)d given, %(expected)d needed.")
        yield 0, text % {"given": len(forms), "expected": expected}
        return
    for index, form in enumerate(forms):
        optional = _omissible(message, plurals.examples[index]) if message.plural else set()
        for fault in _faults_in(form, message, optional):
            yield index, fault


def _slots(text: str) -> list[str]:
    return [slot for slot in PERCENT.findall(text) if slot != "%%"] + BRACES.findall(text)


def _is_positional(slot: str) -> bool:
    return slot == "{}" or (slot[0] == "%" and slot[1:2] not in ("", "("))


def _omissible(message: Message, numbers: list[int]) -> set[str]:
    """A form for one number alone can say it in words, as Arabic's dual does."""
    named = {slot for slot in _slots(message.plural) if not _is_positional(slot)}
    left_out_in_english = named - set(_slots(message.text))
    if len(numbers) > 1:
        return left_out_in_english if numbers == [0, 1] else set()
    singular_words = set(re.findall(r"\w+", PERCENT.sub("", message.text)))
    before_a_plural = {
        s for s, word in _BEFORE_WORD.findall(message.plural) if word not in singular_words
    }
    counts = named if len(named) == 1 else set(filter(_COUNT.match, named)) or before_a_plural
    return left_out_in_english | counts


def _faults_in(form: str, message: Message, optional: set[str]) -> Iterator[str]:
    if not form.strip():
        yield _("Fill in the translation.")
        return
    if _CONTROL.search(form):
        yield _("Remove the control characters.")
    source = message.plural or message.text
    needed, given = _slots(source), _slots(form)
    if "%" in needed:  # The source has a bare %, so it cannot be going through “%”.
        needed, given = BRACES.findall(source), BRACES.findall(form)
    elif "%" in given or ("%%" in form and "%" not in source):
        yield (
            _("A percent sign must be written twice here.")
            if "%" in source
            else _("This string cannot hold a percent sign. Write it as a word.")
        )
        return
    for slot in dict.fromkeys(given):
        if slot not in needed + _slots(message.text):
            yield _("The original has no %(slot)s. Remove it.") % {"slot": slot}
    for slot in dict.fromkeys(needed + markup.TAG.findall(source)):
        if slot not in (form if slot[0] in "<&" else given) and slot not in optional:
            yield _("%(slot)s is missing. Copy it from the original.") % {"slot": slot}
    in_order = [list(filter(_is_positional, slots)) for slots in (needed, given)]
    if set(needed) == set(given) and in_order[0] != in_order[1]:
        yield _("Keep the placeholders as many, and in the same order, as in the original.")
