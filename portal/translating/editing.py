"""Changing translations and adding languages. Each change is logged."""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import babel
from babel.messages.plurals import get_plural
from django.db import transaction
from django.utils.translation import gettext as _

from portal.translating import languages, placeholders, strings
from portal.translating.languages import Offered
from portal.translating.models import Edit, Language
from portal.translating.sources import Forms, Message
from scheduler.audit import log
from scheduler.database.sets import chunked
from scheduler.errors import Conflict, FaultList, NotFound, Refusal, located
from scheduler.submitters.models import Submitter

MAX_LENGTH = 5000


def check(language: Offered, message: Message, forms: Forms) -> None:
    """Each fault's ``field`` is the index of its form."""
    with FaultList() as faults:
        for index, fault in placeholders.faults(message, forms, language.plurals):
            faults.add(Refusal("bad_translation", "%(fault)s", field=str(index), fault=fault))
        if any(len(form) > MAX_LENGTH for form in forms):
            text = _("Shorten it to %(limit)d characters.")
            faults.add(Refusal("bad_translation", text, field="0", limit=MAX_LENGTH))


def translate(language: Offered, message: Message, forms: Forms, *, actor: Submitter) -> None:
    check(language, message, forms)
    with _changing(language) as row:
        _store(language, row, message, forms, actor)
    languages.reload()


def translate_all(language: Offered, given: Mapping[Message, Forms], *, actor: Submitter) -> int:
    """Take those that differ from the present ones, unless one is broken. Return how many."""
    new = [item for item in given.items() if item[1] != strings.one(language, item[0]).forms]
    with FaultList() as faults:
        for message, forms in new:
            try:
                check(language, message, forms)
            except Refusal as refusal:
                faults.add(located(refusal, f"“{message.text[:80]}”"))
    for chunk in chunked(new, 50):  # A long transaction would hold up dispatch.
        with _changing(language) as row:
            for message, forms in chunk:
                _store(language, row, message, forms, actor)
    languages.reload()
    return len(new)


def revert(language: Offered, message: Message, *, actor: Submitter) -> None:
    with _changing(language) as row:
        _store(language, row, message, None, actor)
    languages.reload()


@contextmanager
def _changing(language: Offered) -> Iterator[Language]:
    """Lock the language, and give it a new revision for the other processes to notice."""
    with transaction.atomic():
        if language.is_shipped:
            about = {name: getattr(language, name) for name in ("name", "plural_forms")}
            Language.objects.get_or_create(code=language.code, defaults=about)
        rows = Language.objects.filter(code=language.code)
        if not rows.update(revision=uuid.uuid4()):
            raise NotFound("not_found", _("This language has been removed."))
        yield rows.get()


def _store(
    language: Offered, row: Language, message: Message, forms: Forms | None, actor: Submitter
) -> None:
    edit = row.edits.filter(digest=message.digest).first()
    if forms in (None, strings.one(language, message).shipped):
        if edit:
            log.deleted(edit, actor=actor)
            edit.delete()
    elif edit:
        with log.changing(edit, actor=actor):
            edit.forms = forms
            edit.save()
    else:
        source = {"context": message.context, "text": message.text, "plural": message.plural}
        edit = Edit.objects.create(language=row, digest=message.digest, forms=forms, **source)
        log.added(edit, actor=actor)


def add_language(typed: str, *, actor: Submitter) -> Language:
    """Its name, direction and plural rule come from Unicode's locale data."""
    code = typed.strip().lower().replace("_", "-")
    locale = _locale(code)
    about = {
        "name": (name := locale.display_name or code)[0].upper() + name[1:],
        "right_to_left": locale.text_direction == "rtl",
        "plural_forms": get_plural(locale).plural_forms,
    }
    shipped = code in languages.offered() and languages.offered()[code].is_shipped
    with transaction.atomic():
        row, created = Language.objects.get_or_create(code=code, defaults=about)
        if shipped or not created:
            raise Conflict("duplicate_name", _("The site has this language already."))
        log.added(row, actor=actor)
    languages.reload()
    return row


def _locale(code: str) -> babel.Locale:
    try:
        if re.fullmatch(r"[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2}|-[0-9]{3})?", code):
            return babel.Locale.parse(code, sep="-")
    except (ValueError, babel.UnknownLocaleError):
        pass
    text = _("No language has this code. Write one such as %(examples)s.")
    raise Refusal("invalid", text, examples="it, pt-BR, zh-Hant")


def remove_language(language: Offered, *, actor: Submitter) -> None:
    """Accounts that had chosen it go by their browser again."""
    if language.is_shipped:
        raise Conflict("shipped", _("A shipped language cannot be removed."))
    with _changing(language) as row:
        log.deleted(row, actor=actor)
        row.delete()
        Submitter.objects.filter(language=language.code).update(language="")
    languages.reload()
