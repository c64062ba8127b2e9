from pathlib import Path

import pytest
from django.utils import translation

from portal import examples
from portal.translating import editing
from scheduler.apps import columns, labels, manifest
from scheduler.apps.models import App, Label
from scheduler.errors import Refusal
from tests.factories import make_app

APP = """
name = "fit"
title = {en = "Fit", de = "Anpassung"}
command = ["true"]
[params.speed]
type = "choice"
choices = ["lo", "hi"]
label = {en = "Speed", de = "Tempo"}
help = "How fast."
choice_labels = {lo = {en = "Low", de = "Niedrig"}}
"""


def words(code):
    with translation.override(code):
        app = App.objects.get(name="fit")
        [param] = app.params
        return [app.title, param.label, param.help, *map(param.label_of, param.choices)]


def test_texts_are_in_the_readers_language_or_else_a_shipped_one(admin, tmp_path):
    make_app(tmp_path, APP)
    editing.add_language("it", actor=admin)
    editing.add_language("de-CH", actor=admin)

    assert words("de") == words("de-ch") == ["Anpassung", "Tempo", "How fast.", "Niedrig", "hi"]
    assert words("pl") == words("it") == ["Fit", "Speed", "How fast.", "Low", "hi"]


def test_an_admins_label_outlasts_a_new_version_unless_that_changes_it(site, tmp_path):
    make_app(tmp_path, APP)
    Label.objects.filter(choice="").update(text_de="Geschwindigkeit", help_en="Mended.")

    make_app(tmp_path, APP.replace("How fast.", "Rewritten."))

    assert words("de")[1:3] == ["Geschwindigkeit", "Rewritten."]


def test_an_admins_title_outlasts_a_new_version_unless_that_changes_it(site, tmp_path):
    make_app(tmp_path, APP)
    App.objects.filter(name="fit").update(title_de="Kurvenanpassung", title_en="Mended")

    make_app(tmp_path, APP.replace('"Fit"', '"Rewritten"'))

    assert (words("de")[0], words("en")[0]) == ("Kurvenanpassung", "Rewritten")


def test_the_admin_offers_each_label_in_each_language(client, admin, tmp_path):
    app = make_app(tmp_path, APP)
    client.force_login(admin)

    page = client.get(f"/admin/scheduler/app/{app.pk}/change/").text

    assert 'name="labels-0-text_de" value="Tempo"' in page


def test_a_label_for_no_choice_is_refused(site, tmp_path):
    with pytest.raises(Refusal, match="choice_labels: “mid” is not one of the choices"):
        make_app(tmp_path, APP.replace("{lo =", "{mid ="))


def test_an_upgrade_brings_rows_and_the_built_in_apps_languages(site, tmp_path):
    make_app(tmp_path, APP)
    Label.objects.all().delete()
    App.objects.filter(name="script").update(title_de=None, title_fr="À nous")

    labels.catch_up()

    titles = columns.read(App.objects.get(name="script"), "title")
    assert (titles["de"], titles["fr"]) == ("Eigener Befehl", "À nous")
    assert Label.objects.count() == 3


@pytest.mark.parametrize("name", ["fasta-stats", "sir-epidemic"])
def test_the_examples_speak_every_shipped_language(name, settings):
    read = manifest.read(Path(examples.__file__).parent / name)

    tables = [read["title"], read["description"]]
    tables += [texts for param in read["params"] for texts in (param.labels, param.helps) if texts]
    assert {frozenset(texts) for texts in tables} == {frozenset(dict(settings.LANGUAGES))}
