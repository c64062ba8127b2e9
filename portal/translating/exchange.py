"""A language as a .po file, for translators' own tools and for other sites."""

import tempfile

import polib
from django.utils.translation import gettext as _

from portal.translating import sources, strings
from portal.translating.languages import Offered
from portal.translating.sources import Forms, Message
from scheduler.errors import Refusal


def export(language: Offered) -> str:
    file = sources.new_file(language.code, language.plural_forms)
    blank = ("",) * len(language.plurals)
    file.extend(string.message.entry(string.forms or blank) for string in strings.every(language))
    return str(file)


def read(language: Offered, content: bytes) -> dict[Message, Forms]:
    """The file's finished translations of strings that this version has."""
    # Given text, polib would read the server's file of that name if there were one.
    with tempfile.NamedTemporaryFile(suffix=".po") as copy:
        copy.write(content)
        copy.flush()
        try:
            file = polib.pofile(copy.name)
        except (OSError, ValueError, LookupError) as error:
            raise Refusal("parse_error", _("This is not a .po file.")) from error
    named = file.metadata.get("Language", "") or language.code
    if named.lower().replace("_", "-").split("-")[0] != language.code.split("-")[0]:
        text = _("This file is for another language: %(code)s.")
        raise Refusal("invalid", text, code=named[:20])
    found = {Message.of(entry): sources.forms_of(entry) for entry in file.translated_entries()}
    return {m: forms for m, forms in found.items() if m.digest in sources.messages()}
