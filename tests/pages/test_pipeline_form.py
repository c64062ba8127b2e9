import tomllib

from django.core.files.uploadedfile import SimpleUploadedFile

from portal.forms import pipelines, toml
from scheduler.batches.models import Batch
from tests.pages.reading import words
from tests.pages.test_submitting import FROM_SCRIPT, kept
from tests.pipelines.test_submitting import FILE, GRAPH

NEW = "/pipelines/new/"


def script():
    return SimpleUploadedFile("stages.py", b"print()")


def newest():
    return Batch.objects.latest("pk")


def test_it_is_offered_only_to_those_who_may_run_their_own_commands(browser, submitter):
    assert NEW in browser.get("/batches/new/").text

    submitter.scripts = False
    submitter.save()

    assert NEW not in browser.get("/batches/new/").text
    assert browser.post(NEW, {"pipeline": pipelines.EXAMPLE}).status_code == 404


def test_pasted_text_and_its_files_become_a_pipeline(browser):
    response = browser.post(NEW, {"pipeline": FILE.replace("\n", "\r\n"), "files": script()})

    assert response.url == newest().get_absolute_url()
    assert newest().plan.recipe.graph == GRAPH
    assert [file.name for file in newest().plan.recipe.files] == ["stages.py"]


def test_the_example_previews_as_its_stages_with_lines_that_do_the_same(browser):
    fields = {"pipeline": pipelines.EXAMPLE, "preview": "1", "files": script()}

    shown = words(browser.post(NEW, fields, headers=FROM_SCRIPT))

    assert "2 stages" in shown
    assert "count → keep" in shown
    assert "-F batch=@pipeline.toml" in shown
    assert "--file stages.py" in shown
    assert not Batch.objects.exists()


def test_a_refusal_loses_neither_an_uploaded_text_nor_the_files(browser):
    mistyped = FILE.replace('to = "filter"', 'to = "<b>fitler"')
    upload = SimpleUploadedFile("motion.toml", mistyped.encode("utf-8-sig"))

    refused = browser.post(NEW, {"pipeline": "old", "pipeline_file": upload, "files": script()})

    assert "Did you mean “filter”?" in refused.text
    assert "<b>" not in refused.text
    assert refused.context["form"]["pipeline"].value() == mistyped
    browser.post(NEW, {"pipeline": FILE} | kept(refused))
    assert newest().plan.recipe.graph == GRAPH


def test_each_fault_is_shown_at_its_field(browser):
    def errors(text):
        return browser.post(NEW, {"pipeline": text}, headers=FROM_SCRIPT).context["form"].errors

    assert "“stages.py”, which was not sent" in errors(FILE)["files"][0]
    assert "line 1" in errors("stages = x\n")["pipeline"][0]
    assert "[stages.read]" in errors("")["pipeline"][0]


def test_again_starts_from_the_earlier_text_and_files(browser):
    browser.post(NEW, {"pipeline": FILE, "files": script()})
    again = f"{newest().get_absolute_url()}again/"
    shown = browser.get(again).context["form"].initial

    browser.post(again, shown)
    same = newest()
    browser.post(again, {"pipeline": shown["pipeline"].replace('memory = "1 GB"', "")})

    assert (same.plan.recipe.graph, same.plan.recipe.params) == (GRAPH, {"level": "0.10"})
    assert (same.memory_bytes, len(same.plan.recipe.files)) == (10**9, 1)
    assert (newest().memory_bytes, newest().plan.recipe.files) == (0, [])
    assert Batch.objects.count() == 3


def test_any_text_survives_being_written_as_toml():
    odd = "a \"b\" 'c' \\ \n\t\x7f\x01 é 😀"
    keys = {"params": {odd: odd, "size": 5}, "stages": {"a.b c": {"command": [odd]}}, "edges": []}

    assert tomllib.loads(toml.pipeline_text(keys)) | {"edges": []} == keys
