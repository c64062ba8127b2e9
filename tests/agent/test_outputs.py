import sys

import pytest

from batchyard import wire
from batchyard.wire import Outcome

MAKE_TREE = "mkdir -p d/e; touch a.txt b.csv d/c.txt d/e/f.txt"
BIG = "head -c 100000 /dev/zero > big; echo done"


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("a.txt", {"a.txt"}),
        ("*.txt", {"a.txt"}),
        ("**/*.txt", {"a.txt", "d/c.txt", "d/e/f.txt"}),
        ("d/**", {"d/c.txt", "d/e/f.txt"}),
        ("d", {"d/c.txt", "d/e/f.txt"}),
        ("d/e/", {"d/e/f.txt"}),
        ("*/", {"d/c.txt", "d/e/f.txt"}),
        ("empty/", set()),
    ],
)
def test_pattern_brings_back_what_it_names(pool, pattern, names):
    report = pool.run(MAKE_TREE, outputs=[pattern])

    assert (report.outcome, set(pool.files(report))) == (Outcome.EXITED, names)


@pytest.mark.parametrize("glob", ["*.pgn", "plots/*.png", "in*"])
def test_glob_that_brings_nothing_back_fails_the_job(pool, glob):
    report = pool.run("touch a.png", files={"input": b"old"}, outputs=["*.png", glob])

    assert (report.outcome, report.detail) == (Outcome.OUTPUT_MISSING, glob)


def test_output_folders_exist_when_the_job_starts(pool):
    report = pool.run("echo 1 > results/é x; echo 2 > a/b/c", outputs=["results/", "a/b/c"])

    assert pool.files(report) == {"results/é": b"1 x\n", "a/b/c": b"2\n"}


def test_optional_output_may_be_written_or_not(pool):
    report = pool.run("echo 1 > a", outputs=["a", "b"], optional=["a", "b"])

    assert (report.outcome, pool.files(report)) == (Outcome.EXITED, {"a": b"1\n"})


def test_globs_leave_out_inputs_that_did_not_change(pool):
    files = {"same": b"old\n", "edited": b"old\n", "linked": bytes(2**20)}

    report = pool.run("echo new > edited", files=files, outputs=["*"])

    assert pool.files(report) == {"edited": b"new\n"}


def test_run_bits_are_kept(pool):
    report = pool.run("touch a b; chmod +x a", outputs=["a", "b"])

    assert {file.name: file.executable for file in report.files} == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("true", "out"),
        ("touch real; ln -s real out", "out"),
        ("mkfifo out", "out"),
        ("rmdir d; touch $TMPDIR/out; ln -s $TMPDIR d", "d/out"),
        ("touch $TMPDIR/out; cd ..; rmdir job; ln -s tmp job", "out"),
    ],
)
def test_named_output_must_be_a_regular_file_in_the_folder(pool, script, name):
    report = pool.run(script, outputs=[name])

    assert (report.outcome, report.detail, report.files) == (Outcome.OUTPUT_MISSING, name, [])


def test_globs_and_folders_skip_links_and_pipes(pool):
    script = "touch $TMPDIR/x d/real; ln -s $TMPDIR d/folder; ln -s real d/link; mkfifo d/pipe"

    assert set(pool.files(pool.run(script, outputs=["d/", "**"]))) == {"d/real"}


@pytest.mark.parametrize(
    ("script", "pattern"),
    [("touch 'a\\b'", "*"), ("touch \"$(printf 'a\\377')\"", "*"), ("true", "../stdout")],
)
def test_unsafe_name_fails_the_job(pool, script, pattern):
    assert pool.run(script, outputs=[pattern]).outcome is Outcome.BAD_OUTPUT_NAME


def test_path_too_long_for_the_system_is_the_jobs_fault(pool):
    dig = "import os\nfor _ in range(25): os.mkdir('d' * 200); os.chdir('d' * 200)"

    assert pool.run([sys.executable, "-c", dig], outputs=["**"]).outcome is Outcome.BAD_OUTPUT_NAME


def test_output_over_the_limit_is_named_and_not_cut_short(pool):
    report = pool.run(f"echo > small; {BIG}", outputs=["*"], max_output_bytes=100_000)

    assert (report.outcome, report.detail) == (Outcome.OUTPUT_TOO_LARGE, "big")
    assert pool.files(report) == {"stdout": b"done\n"}


def test_too_many_outputs_fail_the_job(pool):
    script = (
        "import os; open('x', 'w')\n"
        f"for number in range({wire.MAX_OUTPUT_FILES}): os.link('x', str(number))"
    )

    report = pool.run([sys.executable, "-c", script], outputs=["*"])

    assert report.outcome is Outcome.TOO_MANY_OUTPUTS


def test_long_log_keeps_its_end_and_says_how_much_was_cut(pool):
    whole = "".join(f"{number}\n" for number in range(1, 100_001)).encode()

    log = pool.files(pool.run(["seq", "100000"], max_log_bytes=200_000))["stdout"]

    notice, kept = log.split(b"\n", 1)
    assert 199_990 < len(log) <= 200_000
    assert whole.endswith(kept)
    assert f"{len(whole) - len(kept):,} bytes".encode() in notice


def test_requests_carry_no_more_than_the_inline_limit(pool):
    script = "head -c 2240000 /dev/urandom | split -b 16000"

    reports = [pool.report(a) for a in [pool.add(script, outputs=["*"]) for _ in range(2)]]

    assert [sum(map(len, pool.files(r).values())) for r in reports] == [2_240_000] * 2
    for request in pool.syncs:
        inline = sum(len(f.data or b"") for report in request.reports for f in report.files)
        assert inline <= wire.INLINE_TOTAL_BYTES


def test_result_is_kept_until_the_server_has_room(pool):
    pool.faults["outputs"] += [507, 429]

    assert pool.files(pool.run(BIG, outputs=["big"]))["big"] == bytes(100_000)


def test_upload_that_the_server_lost_is_sent_again(pool):
    pool.lose_next_upload = True

    report = pool.run("yes lost | head -c 50000 > out", outputs=["out"])

    assert pool.files(report) == {"out": b"lost\n" * 10_000}


def test_output_that_the_server_finds_too_large_fails_by_name(pool):
    pool.faults["outputs"].append(413)

    report = pool.run(BIG, outputs=["big"])

    assert (report.outcome, report.detail) == (Outcome.OUTPUT_TOO_LARGE, "big")
    assert pool.files(report) == {"stdout": b"done\n"}
