import hashlib

import pytest

from scheduler.batches import deleting, submitting
from scheduler.batches.listing import Listing
from scheduler.batches.models import Batch
from scheduler.errors import Faults, Refusal
from scheduler.files.intake import Intake
from tests.batches.helpers import preview, refused, set_quota, used, zip_of
from tests.factories import make_app, make_batch, make_submitter

SCRIPT = ("fit.py", b"#" * 20_000)


def table(text):
    return ("runs.csv", text.encode())


@pytest.mark.parametrize(
    ("keys", "code", "message"),
    [
        ({"app": "scirpt"}, "unknown_app", "no app “scirpt” that you can use. Did you mean"),
        ({"app": "other", "command": "x"}, "invalid", "either an app or a command"),
        ({"command": None}, "invalid", "either an app or a command"),
        ({"ouputs": "a"}, "unknown_key", "no key “ouputs”. Did you mean “outputs”?"),
        ({"jobs": [{}, {"param": {}}]}, "unknown_key", "jobs.2.param: There is no key"),
        ({"files": ["fit.py"]}, "invalid", "files.1: “fit.py” is only a name"),
        ({"table": {"name": "t.csv", "sha256": "0" * 64}}, "missing_file", "“t.csv”"),
        ({"files": [{"name": "a", "upload": "x"}]}, "missing_file", "upload of “a”"),
        (
            {"command": "fit {alpah}", "table": table("alpha\n1\n2\n")},
            "unknown_placeholder",
            "{alpah} names no column or parameter. Did you mean “alpha”?",
        ),
        ({"command": "fit {a}", "jobs": [{}, {}]}, "unknown_placeholder", "{a}"),
        (
            {"command": "fit {a}", "jobs": [{"params": {"a": 1}}, {}]},
            "unknown_placeholder",
            "Job 2: ",
        ),
        ({"command": "fit {index}"}, "unknown_placeholder", "comes from “array”"),
        ({"command": ["awk", "{print $1}"]}, "unknown_placeholder", "write {{"),
        ({"table": table("name\na\nb\nA\n")}, "duplicate_name", "Line 4: The job name “A”"),
        ({"jobs": [{"name": "2"}, {}]}, "duplicate_name", "taken already (Job 1)"),
        ({"table": table("name\n../x\n")}, "bad_name", "Line 2: The name “../x” climbs out"),
        ({"jobs": [{"name": "a/b"}]}, "bad_name", "Job 1: “a/b” cannot name a job"),
        ({"jobs": [{"name": "Results.csv"}]}, "bad_name", "cannot name a job"),
        ({"jobs": [{}, {"files": [("../a", b"")]}]}, "bad_name", "Job 2: The name “../a”"),
        ({"files": [("/etc/a", b"")]}, "bad_name", "“/etc/a” climbs out"),
        ({"each": [("in.zip", zip_of({"../a": "1"}))]}, "bad_name", "“../a” climbs out"),
        ({"outputs": "../a"}, "bad_name", "“../a” climbs out"),
        ({"outputs": "{o}", "table": table("o\na\n../b\n")}, "bad_name", "Line 3: "),
        ({"outputs": "{o}", "grid": {"o": ["a", "../b"]}}, "bad_name", "grid.o: "),
        ({"files": [("a", b"1"), ("a", b"2")]}, "duplicate_name", "called “a”"),
        ({"jobs": [{"files": [("fit.py/a", b"")]}]}, "duplicate_name", "called “fit.py”"),
        ({"table": table("a\n1\n"), "grid": {"a": [2, 3]}}, "bad_param", "grid.a: Each job has"),
        ({"array": "1-2", "grid": {"index": [1]}}, "bad_param", "grid.index: Each job has"),
        ({"table": table("a\n1\n"), "array": "1"}, "invalid", "“table” and “array” both"),
        ({"array": "9-1"}, "invalid", "array: Write the numbers in rising order"),
        ({"array": "1-5,3"}, "invalid", "array: Write the numbers in rising order"),
        ({"array": "1 2"}, "invalid", "array: Write a range"),
        ({"array": "1-999999999"}, "too_large", "at most 100,000,000 jobs"),
        ({"grid": {k: [1] * 100 for k in "abcdefghijk"}}, "too_large", "at most 100,000,000"),
        ({"grid": {"a": []}}, "invalid", "grid.a: "),
        ({"params": {"a": [1]}}, "invalid", "params.a: A value must be"),
        ({"params": {"a": "\0"}}, "invalid", "params.a: A value cannot hold"),
        ({"params": {"\ud800": 1}}, "invalid", "params: "),
        ({"cpus": "many"}, "invalid", "cpus: "),
        ({"memory": "9" * 2_000_000}, "invalid", "memory: "),
        ({"runtime": "9" * 400}, "invalid", "runtime: "),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(submitter, keys, code, message):
    refusal = refused(submitter, **{"files": [SCRIPT]} | keys)

    assert [fault.code for fault in refusal.faults] == [code]
    assert message in str(refusal)


def test_every_faulty_row_is_named_at_once(submitter):
    rows = "name,a\nok,1\nok,2\nragged,1,2\nfine,3\n../up,4\n"

    faults = refused(submitter, table=table(rows)).faults

    assert [(fault.field, str(fault)[:6]) for fault in faults] == [
        ("table", f"Line {line}") for line in (3, 4, 6)
    ]


def test_a_table_that_is_wrong_throughout_is_given_up_on(submitter):
    faults = refused(submitter, table=table("name\n" + "same\n" * 5000)).faults

    assert (len(faults), faults[-1].code) == (Faults.LIMIT + 1, "too_many_faults")


def test_own_commands_need_permission(site):
    assert refused(make_submitter("guest", scripts=False)).code == "scripts_not_allowed"


def test_a_submitter_cannot_replace_a_file_of_the_app(tmp_path, submitter):
    make_app(tmp_path, 'name = "a"\ncommand = "sh run"\nfiles = "run"', run="true")

    assert refused(submitter, app="a", files=[("run", b"false")]).code == "duplicate_name"
    assert refused(submitter, app="a", each=[("run", b"false")]).code == "duplicate_name"


def test_a_hash_names_only_the_submitters_own_files(submitter, outsider):
    make_batch(submitter, files=[SCRIPT])
    by_hash = [{"name": "a", "sha256": hashlib.sha256(SCRIPT[1]).hexdigest(), "size": 20_000}]

    assert preview(submitter, files=by_hash).missing == []
    assert preview(outsider, files=by_hash).missing == [by_hash[0]["sha256"]]
    with pytest.raises(Refusal, match="“a” is not on the server"):
        make_batch(outsider, files=by_hash)
    assert used(outsider) == 0


def test_the_preview_names_the_bytes_that_are_then_charged(submitter):
    make_batch(submitter, files=[SCRIPT])
    keys = {"files": [SCRIPT, ("a", b"12345"), ("copy", b"12345")], "table": table("a\n1\n")}

    promised = preview(submitter, **keys)
    before = used(submitter)
    make_batch(submitter, **keys)

    assert (before, promised.room_bytes) == (20_000, submitter.quota_bytes - 20_000)
    assert promised.charged_bytes == used(submitter) - before == 9


@pytest.mark.parametrize(
    "keys",
    [{"files": [SCRIPT]}, {"each": [("in.zip", zip_of(dict([SCRIPT])))]}],
    ids=["file", "zip"],
)
def test_what_cannot_fit_the_quota_is_refused(submitter, keys):
    set_quota(submitter, 19_999)

    assert refused(submitter, **keys).code == "quota_exceeded"


def test_a_failure_while_storing_leaves_nothing(submitter, monkeypatch):
    monkeypatch.setattr(Listing, "store", lambda *args: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        make_batch(submitter, files=[SCRIPT], table=table("a\n1\n"))

    assert (Batch.objects.count(), used(submitter)) == (0, 0)


@pytest.mark.parametrize(
    "command", ["./run", "run", "sh run", "/bin/bash -e ./run", "bash -o pipefail run"]
)
def test_a_script_that_windows_line_ends_would_break_is_refused(submitter, command):
    refusal = refused(submitter, command=command, files=[("run", b"#!/bin/sh\r\ntrue\r\n")])

    assert "“run” has Windows line ends" in str(refusal)


@pytest.mark.parametrize("command", ["python3 crlf", "sh lf crlf", "sh -c 'cat $0' crlf"])
def test_windows_line_ends_pass_where_they_do_no_harm(submitter, command):
    files = [("crlf", b"#!/usr/bin/python3\r\n"), ("lf", b"true\n")]

    assert make_batch(submitter, command=command, files=files).state == "active"


def test_a_batch_is_named_after_its_script(submitter):
    assert make_batch(submitter, command="python3 ./fit.py", files=[SCRIPT]).name == "fit.py"


def _submit_with_key(submitter):
    with Intake(submitter) as intake:
        return submitting.submit(intake, {"command": "true"}, idempotency_key="once")


def test_an_idempotency_key_gives_its_submitter_the_same_batch(submitter, outsider):
    first, again, theirs = map(_submit_with_key, [submitter, submitter, outsider])

    assert first == again != theirs


def test_the_key_of_a_deleted_batch_can_be_used_again(submitter):
    first = _submit_with_key(submitter)
    deleting.delete(first)

    assert _submit_with_key(submitter) != first
