import gettext
import json

import polib
import pytest
from click.testing import CliRunner
from django.utils import translation
from django.utils.translation import trans_real

from portal import notices
from portal.translating import catalogues, placeholders, plurals, sources
from portal.translating.sources import Message
from scheduler.submitters.models import Notice
from tests import catalogues as tool


def test_the_private_names_of_django_that_we_rely_on():
    with translation.override("de"):
        assert isinstance(trans_real.catalog(), catalogues.Catalogue)  # trans_real.translation
    translation.deactivate()
    assert translation.gettext("Yes") == "Yes"
    assert isinstance(trans_real._default, catalogues.Catalogue)
    assert translation._trans.get_language_bidi is catalogues._is_right_to_left
    assert trans_real.parse_accept_lang_header("fr;q=0.5, de") == (("de", 1.0), ("fr", 0.5))
    assert gettext.c2py("n != 1")(2) == 1
    theirs, rule = catalogues.of("de").from_libraries, tool.rule_of("de")  # _catalog
    assert theirs(Message("Yes"), rule) == ("Ja",)
    assert theirs(Message("%(num)d day", "", "%(num)d days"), rule)[1] == "%(num)d Tage"


@pytest.mark.parametrize(
    "words",
    ["0 zadań", "1 zadanie", "2 zadania", "5 zadań", "12 zadań", "22 zadania", "112 zadań"],
)
def test_polish_counts_jobs(words):
    values = {"batch": 1, "name": "fits", "succeeded": int(words.split()[0]), "failed": 0}

    with translation.override("pl"):
        text = notices.body(Notice(code=Notice.Code.BATCH_FINISHED, values=values))

    assert f" {words} " in f" {text.replace('.', ' ')}"


JOBS = Message("%(n)s job of %(who)s", plural="%(n)s jobs of %(who)s")
RUNS = Message("%(when)s: %(runs)s run", plural="%(when)s: %(runs)s runs")


@pytest.mark.parametrize(
    ("code", "message", "forms", "fault"),
    [
        ("de", Message("%(a)s of %(b)d"), ["%(b)d, %(a)s, 5 %%"], None),
        ("de", Message("%(a)s of %(b)d"), ["%(a)s"], "%(b)d is missing"),
        ("de", Message("%(a)s"), ["%(a)s %(c)s"], "has no %(c)s"),
        ("de", Message("%(a)s"), ["%(a)d"], "has no %(a)d"),
        ("de", Message("%(a)s"), ["%(a)9999999999s"], "has no"),
        ("de", Message("%(a)s"), ["%(a)"], "written twice"),
        ("de", Message("%(a)s"), ["%(a)s 5 % davon"], "written twice"),
        ("de", Message("All"), ["100 %"], "as a word"),
        ("de", Message("All"), ["%s"], "has no %s"),
        ("de", Message("80% full"), ["80 % voll"], None),
        ("de", Message("%s and %d"), ["%d und %s"], "same order"),
        ("de", Message("%s"), ["%s %s"], "as many"),
        ("de", Message("Hi {name}"), ["Hallo {name.__class__}"], "has no {name.__class__}"),
        ("de", Message("Hi {name}"), ["Hallo {name"], "has no {"),
        ("de", Message("Hi"), ["Hallo {0}"], "has no {0}"),
        ("de", Message("{%(name)s}, or {{"), ["{{ oder {%(name)s}"], None),
        ("de", Message('<a href="%(url)s">Go</a>'), ["<a href=%(url)s>Los</a>"], "is missing"),
        ("de", Message("Write &amp;"), ["Schreib &amp;"], None),
        ("de", Message("Write &amp;"), ["Schreib &"], "&amp; is missing"),
        ("de", Message("Hi"), ["Hal\0lo"], "control"),
        ("de", Message("Hi"), [" "], "Fill in"),
        ("de", JOBS, ["ein Job von %(who)s", "%(n)s Jobs von %(who)s"], None),
        ("de", JOBS, ["%(n)s Job", "%(n)s Jobs von %(who)s"], "%(who)s is missing"),
        ("de", JOBS, ["ein Job von %(who)s", "Jobs von %(who)s"], "%(n)s is missing"),
        ("fr", JOBS, ["une de %(who)s", "%(n)s de %(who)s"], "%(n)s is missing"),  # Also 0.
        ("ar", JOBS, ["%(who)s"] * 3 + ["%(n)s %(who)s"] * 3, None),
        ("ar", RUNS, ["%(when)s"] * 3 + ["%(when)s %(runs)s"] * 3, None),
        ("pl", JOBS, ["%(n)s %(who)s"] * 2, "2 given, 3 needed"),
    ],
)
def test_placeholders_must_survive(code, message, forms, fault):
    found = [text for _form, text in placeholders.faults(message, forms, tool.rule_of(code))]

    assert fault in " ".join(found) if fault else not found


def test_each_plural_form_of_a_shipped_language_has_numbers(settings):
    for header in settings.PLURAL_FORMS.values():
        assert all(plurals.of(header).examples)


@pytest.fixture
def project(tmp_path, settings, monkeypatch):
    """Runs the tool on a project of two files."""
    (tmp_path / "portal/translating").mkdir(parents=True)
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/page.html").write_text(
        '{# Translators: A verb. #}\n{% translate "Run" context "button" %}\n'
        "  {% blocktranslate count n=1 trimmed %}\n {{ n }} job\n"
        "{% plural %}{{ n }} jobs{% endblocktranslate %}"
    )
    (tmp_path / tool.BORROWED).write_text('gettext_lazy("Yes")')
    settings.CATALOGUES_DIR, settings.LANGUAGES = tmp_path / "locale", [("en", ""), ("de", "")]
    extracted = tool.extracted
    monkeypatch.setattr(tool, "extracted", lambda: extracted(tmp_path))
    monkeypatch.setattr(tool.django, "setup", lambda: None)
    for name in ("messages", "shipped"):
        monkeypatch.setattr(sources, name, getattr(sources, name).__wrapped__)
    return lambda *words, **options: CliRunner().invoke(tool.main, words, **options)


def fill_in(project):
    project("update")
    _forms, run, jobs = map(json.loads, project("todo", "de").output.splitlines())
    assert (run["context"], run["comment"]) == ("button", "A verb.")
    given = {run["id"]: "Starten", jobs["id"]: ["%(n)s Job", "%(n)s Jobs"]}
    return project("fill", "de", "-", input=json.dumps(given))


def test_a_catalogue_passes_once_it_is_filled_and_then_stays_as_it_is(project):
    project("update")
    assert "“Run” is not translated" in project("check").output

    assert fill_in(project).exit_code == project("check").exit_code == 0
    before = sources.path_of("de").read_text()
    project("update")
    assert sources.path_of("de").read_text() == before
    assert "Yes" not in before  # Django has it in German.


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('msgctxt "button"', '#, fuzzy\nmsgctxt "button"', "is fuzzy"),
        ('"%(n)s Jobs"', '"%(m)s Jobs"', "has no %(m)s"),
        ('msgstr[1] "%(n)s Jobs"\n', "", "1 given, 2 needed"),
        ('msgid "Run"', 'msgid "Walk"', "stale"),
    ],
)
def test_the_check_fails_on_a_spoilt_catalogue(project, old, new, fault):
    fill_in(project)
    path = sources.path_of("de")
    path.write_text(path.read_text().replace(old, new))

    result = project("check")

    assert result.exit_code == 1
    assert fault in result.output


def test_filling_refuses_what_is_broken(project):
    project("update")

    result = project("fill", "de", "-", input=json.dumps({Message("Run", "button").digest: "5%"}))

    assert result.exit_code == 1
    assert not polib.pofile(str(sources.path_of("de"))).translated_entries()
