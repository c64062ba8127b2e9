"""Keep the catalogues in locale/ in step with the source. It needs no GNU gettext.

python -m tests.catalogues update            what `make messages` does
python -m tests.catalogues check [CODE...]   fail on anything stale, missing, fuzzy or broken
python -m tests.catalogues todo CODE         print what is untranslated, as lines of JSON
python -m tests.catalogues fill CODE FILE    take in a JSON object of translations by their "id"
"""

import io
import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import click
import django
import polib
from babel.messages.extract import extract
from django.conf import settings
from django.utils.translation import templatize

from portal.translating import placeholders, plurals, sources
from portal.translating.sources import Message

ROOT = Path(__file__).resolve().parents[1]
BORROWED = "portal/translating/borrowed.py"
SOURCES = ["portal/**/*.py", "scheduler/**/*.py", "submit_api/**/*.py", "templates/**/*.*"]
KEYWORDS = {"_": None, "gettext_noop": None} | {
    name + lazy: arguments
    for lazy in ("", "_lazy")
    for name, arguments in {
        "gettext": None,
        "ngettext": (1, 2),
        "pgettext": ((1, "c"), 2),
        "npgettext": ((1, "c"), 2, 3),
    }.items()
}
HEADER = "Model-made. `make messages` keeps this file in step with the source."


def extracted(root=ROOT):
    """Every marked string, in the order of first use."""
    found = {}
    for path in (path for pattern in SOURCES for path in sorted(root.glob(pattern))):
        name = path.relative_to(root).as_posix()
        for new in _marked_in(path) if "/migrations/" not in name else []:
            old = found.get(new.key, new)
            if old.plural != new.plural:
                raise click.ClickException(
                    f"{name}: “{new.text}” has another plural, or none, in {old.files[0]}. "
                    "Reword one of them, or give it a context."
                )
            files = tuple(dict.fromkeys([*old.files, name]))
            found[new.key] = replace(old, files=files, comment=old.comment or new.comment)
    return list(found.values())


def _marked_in(path):
    code = path.read_text(encoding="utf-8")
    if path.suffix != ".py":
        lines = templatize(code, origin=str(path)).splitlines()
        code = "\n".join(line.strip() for line in lines) + "\n"
    elif "gettext" not in code:
        return
    file = io.BytesIO(code.encode())
    for _line, texts, comments, context in extract(
        "python", file, KEYWORDS, ["Translators:"], strip_comment_tags=True
    ):
        text, plural = (texts, "") if isinstance(texts, str) else texts
        yield Message(text, context or "", plural, " ".join(comments))


def template(messages):
    file = sources.new_file("en", settings.PLURAL_FORMS["en"])
    file.header = "Made by `make messages`. The editor reads from it where each string is used."
    file.extend(message.entry(("", "")) for message in messages)
    return file


def entries_of(code):
    path = sources.path_of(code)
    return {Message.of(entry): entry for entry in polib.pofile(str(path))} if path.exists() else {}


def rule_of(code):
    return plurals.of(settings.PLURAL_FORMS[code])


def wanted_in(code, messages):
    """All of them, but for what a library owns and has translated."""
    from portal.translating import catalogues

    theirs = catalogues.of(code).from_libraries
    return [m for m in messages if m.files != (BORROWED,) or not theirs(m, rule_of(code))]


def catalogue(code, messages, filled=None):
    """The language's file as it should be. It is sorted, so moving code leaves it unchanged."""
    file, before = sources.new_file(code, settings.PLURAL_FORMS[code]), entries_of(code)
    file.header = HEADER
    for message in sorted(wanted_in(code, messages), key=lambda m: (m.text, m.context)):
        old, new = before.get(message), (filled or {}).get(message)
        forms = new or (sources.forms_of(old) if old else ("",) * len(rule_of(code)))
        entry = replace(message, files=()).entry(forms)
        if old and not new:
            entry.flags, entry.tcomment = old.flags, old.tcomment
        file.append(entry)
    return file


def faults(code, messages):
    path = sources.path_of(code)
    if not path.exists() or path.read_text(encoding="utf-8") != str(catalogue(code, messages)):
        yield "the catalogue is stale: run `make messages`"
    for message, entry in entries_of(code).items():
        forms = sources.forms_of(entry)
        if entry.fuzzy or not any(forms):
            yield f"“{message.text}” is {'fuzzy' if entry.fuzzy else 'not translated'}"
        else:
            yield from _broken(code, message, forms)


def _broken(code, message, forms):
    for index, fault in placeholders.faults(message, forms, rule_of(code)):
        form = f", form {index}" if message.plural else ""
        yield f"{message.digest} “{message.text}”{form}: {fault}"


def _codes():
    return [code for code, _name in settings.LANGUAGES if code != settings.LANGUAGE_CODE]


def _code(typed):
    if (code := typed.lower().replace("_", "-")) not in _codes():
        raise click.BadParameter(f"Choose from {', '.join(_codes())}.")
    return code


def _write(path, file):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(str(file), encoding="utf-8")


@click.group(help=__doc__.replace("\n\npython", "\n\n\b\npython", 1))
def main():
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
    django.setup()


@main.command()
def update():
    messages = extracted()
    _write(sources.template_path(), template(messages))
    for code in _codes():
        for message, entry in entries_of(code).items():
            if message not in messages and entry.translated():
                click.echo(f"{code}: dropped “{message.text}”: {sources.forms_of(entry)}")
        _write(sources.path_of(code), file := catalogue(code, messages))
        click.echo(f"{code}: {len(file.translated_entries())} of {len(file)} translated")


@main.command()
@click.argument("codes", nargs=-1, type=_code)
def check(codes):
    messages, found = extracted(), []
    if sources.template_path().read_text(encoding="utf-8") != str(template(messages)):
        found.append("django.pot is stale: run `make messages`")
    for code in codes or _codes():
        own = list(faults(code, messages))
        found += [f"{code}: {fault}" for fault in own[:20]]
        found += [f"{code}: and {len(own) - 20} more"] if own[20:] else []
    sys.exit("\n".join(found) or None)


@main.command()
@click.argument("code", type=_code)
def todo(code):
    done = sources.shipped(code)
    click.echo(json.dumps({"plural_forms": [counts[:6] for counts in rule_of(code).examples]}))
    for message in wanted_in(code, sources.messages().values()):
        if message not in done:
            about = {"id": message.digest, "context": message.context, "text": message.text}
            about |= {"plural": message.plural, "comment": message.comment, "in": message.files[0]}
            click.echo(json.dumps({k: v for k, v in about.items() if v}, ensure_ascii=False))


@main.command()
@click.argument("code", type=_code)
@click.argument("file", type=click.File(encoding="utf-8"))
def fill(code, file):
    """Each value is a text, or a list of plural forms. Those that are sound are taken."""
    try:
        given = dict(json.load(file))
    except (ValueError, TypeError) as error:
        raise click.ClickException(f"{file.name} is not a JSON object: {error}") from error
    messages, filled, refused = sources.messages(), {}, []
    for digest, value in given.items():
        forms = tuple(map(str, value)) if isinstance(value, list) else (str(value),)
        if not (message := messages.get(digest)):
            refused.append(f"{digest}: no string has this id")
        elif broken := list(_broken(code, message, forms)):
            refused += broken
        else:
            filled[message] = forms
    _write(sources.path_of(code), new := catalogue(code, messages.values(), filled))
    click.echo(f"Took {len(filled)}. {len(new) - len(new.translated_entries())} are left.")
    sys.exit("\n".join(refused) or None)


if __name__ == "__main__":
    main()
