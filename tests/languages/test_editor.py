import html

import polib
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpResponse
from django.template import Context, Template
from django.test import Client
from django.utils import translation
from django.utils.html import format_html

from portal.translating import editing, languages, markup, roles, sources
from portal.translating.models import Edit, Language
from scheduler.audit.models import Change
from scheduler.submitters.models import Submitter
from tests.languages import pseudo
from tests.languages.conftest import message

SKIP = "Skip to the content"
CHANGED = "%(count)d string changed."
MARKUP = """<b title='x'>"&copy;" & co</b>"""


@pytest.fixture
def editor(client, translator):
    client.force_login(translator)
    return client


def address(code, text):
    return f"/translations/{code}/strings/{message(text).digest}/"


def home(code):
    return Client().get("/", headers={"Accept-Language": code}).text


def test_an_edit_shows_at_once_is_logged_and_can_be_reverted(editor, translator):
    response = editor.post(address("de", SKIP) + "?q=skip", {"0": " Zur Sache "})

    assert response.url == f"/translations/de/?q=skip#s{message(SKIP).digest}"
    assert ">Zur Sache<" in home("de")
    editor.post(address("de", SKIP), {"0": "Weiter"})
    editor.post(address("de", SKIP), {"0": "Weiter", "revert": "1"})
    assert "Zum Inhalt springen" in home("de")
    added, changed, deleted = Change.objects.filter(actor=translator).order_by("pk")
    assert (added.label, deleted.action) == (f"de: {SKIP} → Zur Sache", "deleted")
    assert changed.fields == {"forms": [["Zur Sache"], ["Weiter"]]}


def test_a_broken_placeholder_is_refused_and_what_was_typed_is_kept(editor):
    typed = {"0": "jeden", "1": "%(count)d napisy", "2": "%(liczba)d napisów"}

    page = editor.post(address("pl", CHANGED), typed).text

    assert "The original has no %(liczba)d." in page
    assert "%(liczba)d napisów</textarea>" in page
    assert "For 2, 3, 4, 22, 23, 24…" in page
    assert not Edit.objects.exists()


def test_strings_can_be_searched_and_filtered(editor, admin, translate):
    editing.add_language("it", actor=admin)
    translate("it", SKIP, "Vai al contenuto")

    def listed(**query):
        return [s.message.text for s in editor.get("/translations/it/", query).context["page"]]

    assert listed(show="edited") == listed(q="CONTENUTO vai") == [SKIP]
    assert SKIP in listed(q="templates/base.html")
    assert "quota" in listed(q="quota")[0].lower()
    assert listed(q=SKIP, show="untranslated") == []


def test_markup_stays_text_on_our_pages_and_the_admins(client, admin, translate):
    translate("de", SKIP, MARKUP)
    translate("de", "Search", MARKUP)  # The admin has it too, in an attribute.
    Submitter.objects.update(language="de")
    client.force_login(admin)

    for path in ("/", "/translations/fr/", "/admin/scheduler/submitter/"):
        page = client.get(path).text
        assert "<b title" not in page
        assert html.escape(MARKUP).replace("&amp; co", "& co") in page


@pytest.mark.parametrize(
    "source",
    ["{% blocktranslate %}Search{% endblocktranslate %}", '{{ _("Search") }}', "{{ words|safe }}"],
)
def test_markup_stays_text_wherever_django_trusts_it(translate, source):
    translate("de", "Search", "<i>")

    with translation.override("de"):
        words = format_html(translation.gettext("Search") + "{}", "")
        response = HttpResponse(Template("{% load i18n %}" + source).render(Context(locals())))

    assert "<" not in response.text
    markup.restore(response)
    assert response.text == "&lt;i&gt;"


def test_only_the_sources_own_tags_remain_markup():
    source = '<a href="%(url)s">Go</a>'

    disarmed = markup.disarmed('<a href="%(url)s"><b>Los</b></a></a>', source)

    assert markup.TAG.findall(disarmed) == ['<a href="%(url)s">', "</a>"]


def test_a_further_language_needs_no_code(editor):
    assert editor.post("/translations/new-language/", {"code": "PS"}).url == "/translations/ps/"
    editor.post(address("ps", SKIP), {"0": "منځپانګې ته ورشئ"})

    assert ("ps", "پښتو") in languages.available()
    assert '<html lang="ps" dir="rtl"' in home("ps")
    assert "منځپانګې ته ورشئ" in home("ps")


@pytest.mark.parametrize(
    ("code", "fault"),
    [("de", "already"), ("en", "already"), ("xx", "No language"), ("../de", "No language")],
)
def test_a_wrong_code_is_refused(editor, code, fault):
    assert fault in editor.post("/translations/new-language/", {"code": code}).text
    assert not Language.objects.exists()


def test_only_admins_remove_languages_and_only_added_ones(editor, admin):
    editing.add_language("it", actor=admin)
    assert editor.post("/translations/it/remove/").status_code == 403

    editor.force_login(admin)
    editor.post("/translations/it/remove/")
    editor.post("/translations/de/remove/")

    assert {"it", "de"} & dict(languages.available()).keys() == {"de"}


def test_admins_appoint_and_dismiss_translators(client, admin, submitter):
    def may():
        return roles.may_translate(Submitter.objects.get(pk=submitter.pk))

    client.force_login(admin)
    assert "No active account" in client.post("/translators/", {"account": "nobody"}).text
    client.post("/translators/", {"account": "submitter"})
    assert may()
    client.post(f"/translators/{submitter.pk}/dismiss/")
    assert not may()


def test_others_cannot_edit_and_a_translator_is_no_admin(editor, submitter):
    assert editor.post("/translators/", {"account": "submitter"}).status_code == 403
    assert editor.get("/admin/").status_code != 200

    editor.force_login(submitter)
    assert editor.post(address("de", SKIP), {"0": "Nein"}).status_code == 403


def upload(editor, code, content):
    file = SimpleUploadedFile("django.po", content)
    return editor.post(f"/translations/{code}/import/", {"file": file}, follow=True).text


def test_an_export_can_be_changed_and_imported(editor, translate):
    translate("pl", SKIP, MARKUP)
    file = polib.pofile(editor.get("/translations/pl/django.po").text)
    assert (file.find(SKIP).msgstr, len(file)) == (MARKUP, len(sources.messages()))
    file.find(SKIP).msgstr = "Do treści"

    assert "1 string changed." in upload(editor, "pl", str(file).encode())
    assert "Do treści" in home("pl")


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (f'msgid "Search"\nmsgstr "Los"\n\nmsgid "{SKIP}"\nmsgstr "5%"'.encode(), "percent sign"),
        (b'msgid ""\nmsgstr "Language: fr\\n"', "another language"),
        (b"\xff\x00PK", "not a .po file"),
        (bytes(3_000_000), "up to 2.62 MB"),
    ],
    ids=["placeholder", "language", "binary", "large"],
)
def test_a_bad_import_changes_nothing(editor, content, fault):
    assert fault in upload(editor, "de", content)
    assert not Edit.objects.exists()


def test_an_edit_whose_english_has_changed_is_kept_but_not_used(translate):
    translate("de", CHANGED, "eine", "%(count)d viele")
    Edit.objects.update(plural="%(count)d %(kind)s changed.")
    translate("de", SKIP, "Weiter")

    with translation.override("de"):
        assert translation.ngettext(CHANGED, "%(count)d strings changed.", 1) != "eine"
    assert Edit.objects.count() == 2


def test_the_editor_is_itself_translatable_and_cheap(editor, django_assert_max_num_queries):
    for path in ("/translations/", "/translations/pl/", address("pl", CHANGED)):
        with pseudo.language(), django_assert_max_num_queries(6):
            response = editor.get(path, headers=pseudo.HEADERS)
        assert (
            pseudo.unmarked(response, ["translator", *dict(languages.available()).values()]) == []
        )
