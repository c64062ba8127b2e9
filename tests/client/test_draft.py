import json
from datetime import timedelta
from pathlib import Path

import pytest

from batchyard import BatchyardError
from batchyard.sdk.draft import compose


def body(batch_file=None, **keys):
    draft = compose(batch_file, keys, file_params_of=lambda app: ["reads"])
    return json.loads(draft.encode(lambda file: {"content": file.path.read_text()}))


def test_values_in_batch_toml_stay_as_typed(write):
    write("batch.toml", '\ufeff[params]\r\nrate = 0.10\r\nday = 2026-03-01\r\nid = "007"\r\n')

    assert body("batch.toml") == {"params": {"rate": "0.10", "day": "2026-03-01", "id": "007"}}


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('name = "Größe"'.encode("cp1252"), "Re-save it as UTF-8"),
        ('name = "a"'.encode("utf-16"), "Re-save it as UTF-8"),
        (b'name = "a"\nruntime = 10m', "line 2"),
    ],
)
def test_unreadable_batch_toml_is_explained(write, content, advice):
    write("batch.toml", content)

    with pytest.raises(BatchyardError, match=advice):
        body("batch.toml")


def test_unknown_keys_and_wrong_types_are_left_for_the_server_to_judge(write):
    write("batch.toml", 'ouputs = ["a"]\ntable = 3\nfiles = [true]\nparams = "x"')

    assert body("batch.toml") == {"ouputs": ["a"], "table": 3, "files": [True], "params": "x"}


def test_a_pipeline_takes_pythons_own_spellings():
    stages = {"a": {"work": timedelta(milliseconds=5), "time_limit": timedelta(seconds=100)}}

    assert body(stages=stages, edges=({"from_": "a", "to": "b"}, ("b", "c"))) == {
        "stages": {"a": {"work": "0.005s", "time_limit": "100s"}},
        "edges": [{"from": "a", "to": "b"}, ["b", "c"]],
    }


def test_paths_start_from_the_file_that_names_them(write):
    write("sub/batch.toml", 'files = "fit.py"')
    write("sub/fit.py", "inner")
    write("fit.py", "outer")
    write("runs.csv", "rows")

    assert body("sub/batch.toml", table="runs.csv") == {
        "files": [{"name": "fit.py", "content": "inner"}],
        "table": {"name": "runs.csv", "content": "rows"},
    }


def test_given_keys_replace_the_files_alternatives_and_add_to_its_params(write):
    write("batch.toml", 'app = "blast"\ntable = "gone.csv"\n[params]\na = 1\nb = 2')

    assert body("batch.toml", command=["true"], array="1-3", params={"b": "9"}) == {
        "command": ["true"],
        "array": "1-3",
        "params": {"a": 1, "b": "9"},
    }


def test_file_parameter_brings_its_file_along(write):
    write("sub/batch.toml", 'app = "stats"\nfiles = ["ref.fa"]\n[params]\nreads = "gone.fa"')
    write("sub/ref.fa", "ref")
    write("../far/reads.fa", "ACGT")

    sent = body("sub/batch.toml", params={"reads": "../far/reads.fa", "label": "sub/ref.fa"})

    assert sent["params"] == {"reads": "reads.fa", "label": "sub/ref.fa"}
    assert sent["files"] == [
        {"name": "ref.fa", "content": "ref"},
        {"name": "reads.fa", "content": "ACGT"},
    ]


def test_listed_jobs_take_local_files_without_their_dicts_being_changed(write):
    write("a.txt", "A")
    job = {"name": "a", "files": "a.txt"}

    assert body(jobs=iter([job]))["jobs"][0]["files"] == [{"name": "a.txt", "content": "A"}]
    assert job["files"] == "a.txt"


def test_file_named_twice_is_sent_once(write):
    write("a.txt")

    assert len(body(files=["a.txt", "*.txt", "."])["files"]) == 1


def test_per_file_makes_a_job_of_each_file_in_a_folder(write):
    write("runs/a.txt")

    assert body(each="runs")["each"][0]["input"] == "runs"
    assert "input" not in body(each="runs", per="file")["each"][0]


@pytest.mark.parametrize(
    ("key", "given", "sent"),
    [
        ("command", "echo 'a b' '$(id)'", ["echo", "a b", "$(id)"]),
        ("command", ("python3", Path("fit.py")), ["python3", "fit.py"]),
        ("array", range(1, 1001), "1-1000"),
        ("array", range(0, 30, 10), "0,10,20"),
        ("outputs", "fit.json", ["fit.json"]),
        ("grid", {"a": range(2), "b": "x"}, {"a": [0, 1], "b": ["x"]}),
        ("runtime", timedelta(minutes=2), "120s"),
    ],
)
def test_python_values_are_taken_as_they_come(key, given, sent):
    assert body(**{key: given}) == {key: sent}


@pytest.mark.parametrize(
    "keys", [{"command": "echo 'a"}, {"array": range(0)}, {"params": {"a": object()}}]
)
def test_values_that_cannot_be_sent_are_refused(keys):
    with pytest.raises(BatchyardError) as caught:
        body(**keys)

    assert caught.value.code == "invalid"


def test_decimal_in_batch_toml_is_a_number_if_that_keeps_its_spelling(write):
    write("batch.toml", "[grid]\nrate = [0.1, 0.10, inf, nan]")

    assert body("batch.toml") == {"grid": {"rate": [0.1, "0.10", "inf", "nan"]}}


@pytest.mark.parametrize(("key", "name"), [("image", "tools.sif"), ("vm", "disk.qcow2.gz")])
def test_image_file_is_sent_and_named(write, key, name):
    write("sub/batch.toml", f'{key} = "../images/{name}"')
    write(f"images/{name}", "disk")
    write("fit.py", "fit")

    assert body("sub/batch.toml", files="fit.py") == {
        key: name,
        "files": [{"name": name, "content": "disk"}, {"name": "fit.py", "content": "fit"}],
    }


def test_image_in_a_registry_is_not_taken_for_a_file_of_its_name(write):
    write("debian")

    assert body(image="debian") == {"image": "debian"}


def test_vm_that_is_no_local_file_is_left_for_the_server():
    assert body(again=3, vm="disk.qcow2") == {"again": 3, "vm": "disk.qcow2"}


def test_given_image_replaces_the_files_vm(write):
    write("batch.toml", 'vm = "disk.qcow2"')
    write("disk.qcow2")

    assert body("batch.toml", image="debian:13") == {"image": "debian:13"}


def test_resumable_takes_one_or_many():
    assert body(resumable=Path("state.json")) == {"resumable": ["state.json"]}
    assert body(resumable=iter(["a", "b/"])) == {"resumable": ["a", "b/"]}
