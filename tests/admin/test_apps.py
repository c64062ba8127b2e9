import io
import zipfile

import pytest
from django.conf import settings
from django.contrib.auth.models import Group, Permission
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from scheduler.apps import zipped
from scheduler.apps.models import App
from scheduler.site.models import Article
from tests.admin.doing import act, address, edit, logged, words
from tests.factories import make_app

TOML = 'name = "count"\ncommand = ["./run.sh"]\nfiles = ["run.sh"]'
APP = {"app.toml": TOML, "run.sh": "#!/bin/sh\n"}


def upload(browser, files):
    content = io.BytesIO(files if isinstance(files, bytes) else b"")
    if isinstance(files, dict):
        with zipfile.ZipFile(content, "w") as archive:
            for name, text in files.items():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (0o100755 if name.endswith(".sh") else 0o100644) << 16
                archive.writestr(entry, text)
    form = {"archive": SimpleUploadedFile("app.zip", content.getvalue())}
    return browser.post(address(App, "add"), form, follow=True)


def test_a_zip_from_a_mac_is_the_same_app_as_a_plain_one(browser):
    litter = {"__MACOSX/count/._app.toml": "x", "count/.DS_Store": "x"}

    first = upload(browser, {f"count/{name}": text for name, text in APP.items()} | litter)
    again = upload(browser, APP)
    upload(browser, APP | {"run.sh": "#!/bin/sh\ntrue\n"})
    app = App.objects.get(name="count")

    assert "Installed count, version 1." in words(first)
    assert "count is unchanged" in words(again)
    assert logged(app) == [("admin", {"current": ["1", "2"]})]
    assert dict(app.version.files.values_list("name", "executable")) == {
        "app.toml": False,
        "run.sh": True,
    }


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        (b"not a zip", "damaged"),
        ({"run.sh": ""}, "has no app.toml"),
        ({"a/app.toml": TOML, "b/app.toml": TOML}, "several apps (a, b)"),
        ({"count/app.toml": "name ="}, " count/app.toml is not valid TOML"),
        ({"app.toml": TOML}, "lists “run.sh”"),
        (APP | {"../outside": ""}, "../outside"),
        (APP | {"é" * 200: ""}, "éé"),
    ],
)
def test_a_faulty_zip_is_explained_and_leaves_nothing(browser, files, fault):
    response = upload(browser, files)

    assert fault in " " + " ".join(response.context["form"].errors["archive"])
    assert not App.objects.filter(name="count").exists()
    assert list(settings.INCOMING_DIR.glob("scratch-*")) == []


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_FILES"])
def test_too_big_a_zip_is_sent_to_addapp(browser, monkeypatch, limit):
    monkeypatch.setattr(zipped, limit, 1)

    assert "batchyard-server addapp" in words(upload(browser, APP))


def test_uploading_takes_a_superuser_and_a_csrf_token(client, admin, submitter):
    submitter.is_staff = True
    submitter.save()
    submitter.user_permissions.set(Permission.objects.filter(codename__endswith="_app"))
    client.force_login(submitter)
    without_token = Client(enforce_csrf_checks=True)
    without_token.force_login(admin)

    assert upload(client, APP).status_code == upload(without_token, APP).status_code == 403


def test_an_app_is_limited_translated_and_switched_off(browser, submitter, outsider, tmp_path):
    app = make_app(tmp_path, 'name = "fit"\ncommand = ["true"]\n[params.size]\ntype = "integer"')
    lab = Group.objects.create(name="lab")
    submitter.groups.add(lab)

    edit(browser, app, groups=[lab.pk], title_de="Anpassen", **{"labels-0-text_de": "Größe"})

    assert app in App.objects.open_to(submitter)
    assert app not in App.objects.open_to(outsider)
    assert logged(app) == [("admin", {"title_de": [None, "Anpassen"], "groups": [[], ["lab"]]})]
    assert logged(app.labels.get())[0][1]["text_de"][1] == "Größe"
    act(browser, "disable", [app])
    assert app not in App.objects.open_to(submitter)


def test_news_is_written_in_several_languages(browser):
    form = {"published_at": "2030-01-01T09:00", "title_pl": "Przerwa"}

    assert "errorlist" in browser.post(address(Article, "add"), form).text
    browser.post(address(Article, "add"), form | {"title_en": "Downtime"})

    assert Article.objects.values_list("title_en", "title_pl").get() == ("Downtime", "Przerwa")
