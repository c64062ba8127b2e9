import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as file

from scheduler.models import Batch
from tests.api.calls import BATCHES, MULTIPART, form_body, url_of
from tests.environments.steps import build, builder, fail, with_env
from tests.factories import make_batch
from tests.pages.conftest import browser  # noqa: F401

FORM = {"source": "none", "command": "true"}
FILES = [("env", "requirements.txt"), ("image", "tool.sif"), ("vm", "disk.img")]


def names(batch):
    return [each.name for each in batch.plan.recipe.files]


@pytest.mark.parametrize(("key", "name"), FILES)
def test_rest_takes_the_file_in_one_step(api, key, name):
    body = form_body("command=true", ("file", "a.py", b"pass"), (key, name, b"numpy"))
    keys = {"command": "true", "files": {"name": "a.py", "content": "pass"}}

    as_form = api.post(BATCHES, body, content_type=MULTIPART)
    as_json = api.post(BATCHES, keys | {key: {"name": name, "content": "numpy"}}, format="json")

    assert as_form.json()["needs"][key] == as_json.json()["needs"][key] == name
    assert [names(batch) for batch in Batch.objects.all()] == [["a.py", name]] * 2


def test_the_form_takes_the_file_in_one_step(browser):  # noqa: F811
    browser.post("/batches/new/script/", FORM | {"env": file("deps.txt", b"numpy")})
    browser.post("/batches/new/script/", FORM | {"image_file": file("tool.tar", b"layers")})

    with_environment, with_image = Batch.objects.order_by("pk")
    assert with_environment.environment.blueprint.requirements == ["numpy"]
    assert (with_image.image, names(with_image)) == ("tool.tar", ["tool.tar"])


def test_an_uploaded_image_is_never_taken_for_a_name_in_a_registry(api, browser):  # noqa: F811
    body = form_body("command=true", ("image", "tool", b"layers"))

    by_rest = api.post(BATCHES, body, content_type=MULTIPART)
    by_form = browser.post("/batches/new/script/", FORM | {"image_file": file("tool", b"layers")})

    assert "must end in .sif" in by_rest.json()["detail"]
    assert "must end in .sif" in by_form.text
    assert not Batch.objects.exists()


def test_the_form_submits_again_with_the_file_kept_mended_or_dropped(browser, submitter):  # noqa: F811
    first = with_env(submitter, b"nunpy")

    def again(**fields):
        form = FORM | {"name": first.name, "reach": "home"} | fields
        assert browser.post(f"/batches/{first.pk}/again/", form).status_code == 302
        return Batch.objects.latest("pk").environment

    assert again(keep="requirements.txt") == first.environment
    assert again(keep="requirements.txt", fresh_env="on") not in (None, first.environment)
    mended = again(keep="requirements.txt", env=file("requirements.txt", b"numpy"))
    assert mended.blueprint.requirements == ["numpy"]
    assert again() is None


def test_the_page_and_rest_show_the_versions_and_the_log(api, browser, submitter):  # noqa: F811
    batch, host = with_env(submitter, array="1-2"), builder()
    build(host, host.take()[0], numpy="2.1.3")
    fail(builder("old"), "<b>gcc</b> failed")

    page = browser.get(batch.get_absolute_url()).text
    record = api.get(url_of(batch, "environment/")).json()

    assert "numpy 2.1.3" in page
    assert "&lt;b&gt;gcc&lt;/b&gt; failed" in page
    numpy = {"source": "pypi", "name": "numpy", "version": "2.1.3", "build": ""}
    assert [lock["packages"] for lock in record["locks"]] == [[numpy]]
    assert [(f["host"], f["log"]) for f in record["failures"]] == [("old", "<b>gcc</b> failed")]
    assert api.get(url_of(make_batch(submitter), "environment/")).json()["code"] == "no_env"
