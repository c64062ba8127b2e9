import io
import zipfile
from urllib.parse import quote

import pytest

from batchyard.names import folded, path_fault
from scheduler.batches.models import Batch
from scheduler.packages.results import Places
from tests.api.calls import download, post_form, refusal, rows_of, unzipped, url_of, used
from tests.factories import make_batch, settle

NAMES = [
    "run 1.dat",
    "Größe.txt",
    "実験\u3000結果.txt",
    "داده\u200cها.csv",
    "Screenshot 9.41\u202fAM.png",
    "R&amp;D 100%.txt",
    "a;b=c?#.txt",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_goes_up_runs_and_comes_back_unchanged(api, host, name):
    post_form(api, "command=cat {input}", "outputs=*", ("each", name, b"in"))

    [job] = host.run_all(lambda job: {"outputs": {name: b"out"}})

    batch = Batch.objects.get()
    [result] = api.get(url_of(batch, "results/")).json()["results"]
    assert job.command == ["cat", name]
    assert (result["name"], result["files"][0]["path"]) == (name, name)
    assert unzipped(download(api, url_of(batch, "outputs.zip")))[f"{name}/{name}"] == b"out"
    assert rows_of(download(api, url_of(batch, "results.csv")))[0]["job"] == name
    assert api.get(url_of(batch, f"jobs/{quote(name)}/")).json()["name"] == name


def test_a_file_part_keeps_its_folders_and_quotes(api):
    post_form(api, "command=true", ("files", "data/%22a%22.csv", b"1"))

    assert [file.name for file in Batch.objects.get().plan.recipe.files] == ['data/"a".csv']


@pytest.mark.parametrize("name", ["../a", "/etc/a", "a/../../b", "..", "a\x07b", "x" * 300])
def test_a_file_part_with_an_unusable_name_is_refused_and_not_renamed(api, name):
    assert refusal(post_form(api, "command=true", ("files", name, b"1"))) == (400, "bad_name")


def test_excels_byte_order_mark_hides_no_column(api, host):
    for table in (b"\xef\xbb\xbfalpha;beta\r\n1;2\r\n\r\n", b"alpha,beta\n1,2\n"):
        post_form(api, "command=echo {alpha} {beta}", ("table", "runs.csv", table))

    assert [job.command for job in host.run_all()] == [["echo", "1", "2"]] * 2


def test_a_ragged_row_is_refused_by_line_and_nothing_is_created(api, submitter):
    response = post_form(api, "command=echo {a}", ("table", "t.csv", b"a,b\n1,2\n3,4,5\n"))

    assert response.status_code == 400
    assert "Line 3" in response.json()["detail"]
    assert (Batch.objects.count(), used(submitter)) == (0, 0)


def test_a_script_with_windows_line_ends_is_refused_with_that_cause(api):
    response = post_form(api, "command=sh run.sh", ("files", "run.sh", b"echo hi\r\n"))

    assert refusal(response) == (400, "windows_line_ends")


def test_an_archive_becomes_jobs_and_only_its_files_are_charged(api, submitter, host):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("run 1.dat", b"one")
        writer.writestr("Größe.txt", b"three")

    post_form(api, "command=cat {input}", ("each", "runs.zip", archive.getvalue()))
    settle()

    assert used(submitter) == 8
    assert sorted(job.command[1] for job in host.run_all()) == ["Größe.txt", "run 1.dat"]


def test_outputs_that_would_collide_on_a_laptop_are_kept_apart(api, submitter, host):
    batch = make_batch(submitter, outputs=["**"])
    names = ["A.txt", "a.txt", "stdout.txt", "Res", "res/x", "e\u0301", "é"]
    host.run_all(lambda job: {"outputs": {n: n.encode() for n in names}, "stdout": b"log"})

    files = unzipped(download(api, url_of(batch, "outputs.zip?logs=true")))
    [result] = api.get(url_of(batch, "results/")).json()["results"]

    del files["manifest.csv"]
    assert {path: data.decode() for path, data in files.items()} == {
        "1/A.txt": "A.txt",
        "1/a (2).txt": "a.txt",
        "1/stdout (2).txt": "stdout.txt",
        "1/stdout.txt": "log",
        "1/Res": "Res",
        "1/res (2)/x": "res/x",
        "1/e\u0301": "e\u0301",
        "1/é (2)": "é",
    }
    assert [f"1/{file['path']}" for file in result["files"]] == list(files)


def test_a_numbered_name_is_still_short_enough_to_be_a_file():
    places = Places()

    paths = [places.take(letter * 125 + ".txt") for letter in "Éé"]

    assert len(set(map(folded, paths))) == 2
    assert [path_fault(path) for path in paths] == [None, None]


def test_the_files_of_a_renamed_folder_stay_together():
    places = Places(["out"])

    assert [places.take(p) for p in ("out/a", "out/b")] == ["out (2)/a", "out (2)/b"]
