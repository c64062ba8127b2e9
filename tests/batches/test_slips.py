"""What newcomers mistype is understood, or refused with the remedy."""

import pytest

from batchyard.names import RESERVED_NAMES
from portal import examples
from scheduler.apps import installing
from scheduler.batches import jobs
from scheduler.errors import Refusal
from tests.batches.helpers import commands, preview, refused
from tests.factories import make_app, make_batch


@pytest.mark.parametrize(
    ("section", "names"),
    [
        ("grid", {"runtime": ["10m"]}),
        ("grid", {"outputs": ["a", "b"]}),
        ("params", {"runtime": "10m"}),
        ("params", {"files": ["fit.py"]}),
    ],
)
def test_key_below_a_heading_is_to_be_moved_above_it(submitter, section, names):
    assert f"move it above [{section}]" in str(refused(submitter, **{section: names}))


def test_command_below_a_heading_is_to_be_moved_above_it(api):
    answer = api.post("/api/v1/batches/", {"grid": {"command": ["true"]}}, format="json")

    assert answer.json()["code"] == "misplaced_key"


def test_parameter_that_is_used_may_have_the_name_of_a_key(submitter):
    batch = make_batch(submitter, command=["run", "{memory}"], grid={"memory": [1, 2]})

    assert commands(batch) == {"1": ["1"], "2": ["2"]}


@pytest.mark.parametrize(
    "source",
    [{"array": "1-3"}, {"each": [("a.fa", b">a")]}, {"table": ("t.csv", b"a\n1")}, {"jobs": [{}]}],
)
def test_app_that_makes_its_jobs_refuses_another_source_at_once(submitter, source):
    installing.install(examples.FASTA_STATS)

    assert "makes its own jobs" in str(refused(submitter, app="fasta-stats", **source))


def test_app_cannot_claim_to_make_jobs_without_the_hook(site, tmp_path):
    with pytest.raises(Refusal, match="prepare_batch"):
        make_app(tmp_path, 'name = "a"\ncommand = ["true"]\nmakes_jobs = true')


@pytest.mark.parametrize(
    ("keys", "command"),
    [
        ({"command": ["echo 'job {index}'"], "array": "1"}, ["echo", "job 1"]),
        ({"command": ["./my run"], "files": [("my run", b"x")]}, ["./my run"]),
        ({"command": ["{the tool}"], "params": {"the tool": "a b"}}, ["a b"]),
        ({"command": ["my tool", "a b"]}, ["my tool", "a b"]),
    ],
)
def test_lone_argument_is_split_unless_it_names_a_program(submitter, keys, command):
    assert preview(submitter, **keys).commands[0]["command"] == command


def test_lone_argument_with_an_open_quote_is_refused(submitter):
    assert refused(submitter, command=["echo it's"]).field == "command"


@pytest.mark.parametrize(
    ("array", "names"),
    [("008-010", ["008", "009", "010"]), ("0-10:10", ["0", "10"]), ("00,7", ["00", "07"])],
)
def test_array_keeps_its_typed_width(submitter, array, names):
    batch = make_batch(submitter, command=["echo", "{index}"], array=array)

    assert commands(batch) == {name: [name] for name in names}


def test_padded_job_is_found_by_name_before_it_has_a_row(submitter):
    batch = make_batch(submitter, array="000001-100000")

    assert jobs.named(batch, "099999").index == 99998
    assert jobs.named(batch, "99999") is None


@pytest.mark.parametrize("name", RESERVED_NAMES)
def test_job_cannot_take_the_name_of_a_file_beside_it(submitter, name):
    assert refused(submitter, jobs=[{"name": name}]).code == "bad_name"
