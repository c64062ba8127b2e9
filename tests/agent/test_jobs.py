import sys

import pytest

from batchyard.wire import Outcome
from tests.agent.harness import eventually, is_dead, pid_in


def test_job_sees_a_clean_environment(pool):
    printed = pool.files(pool.run(["env"]))["stdout"].decode()

    seen = dict(line.split("=", 1) for line in printed.splitlines())
    assert seen.pop("HOME") == seen.pop("TMPDIR")
    assert seen.pop("PATH")
    assert seen.pop("BATCHYARD_PROGRESS")
    assert seen.pop("BATCHYARD_MARKER")
    assert seen == {
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
        "BATCHYARD_BATCH": "7",
        "BATCHYARD_JOB": "the job",
        "BATCHYARD_CPUS": "1",
        "OMP_NUM_THREADS": "1",
    }


def test_arguments_never_meet_a_shell(pool):
    report = pool.run(["echo", "; rm x", "$(id)", "*"])

    assert pool.files(report) == {"stdout": b"; rm x $(id) *\n"}


def test_standard_input_is_empty(pool):
    report = pool.run(["cat"])

    assert (report.exit_code, report.files) == (0, [])


def test_failed_job_sends_its_logs_and_no_outputs(pool):
    report = pool.run("touch out; echo oops >&2; exit 3", outputs=["out", "absent"])

    assert (report.outcome, report.exit_code) == (Outcome.EXITED, 3)
    assert pool.files(report) == {"stderr": b"oops\n"}


def test_signal_is_reported_as_a_negative_code(pool):
    assert pool.run("kill -9 $$").exit_code == -9


@pytest.mark.parametrize("program", ["run.sh", "./run.sh"])
def test_jobs_own_script_runs_without_a_run_bit(pool, program):
    report = pool.run([program, "x"], files={"run.sh": b"#!/bin/sh\necho $1\n"})

    assert pool.files(report) == {"stdout": b"x\n"}


@pytest.mark.parametrize(
    ("command", "files", "cause"),
    [
        (["no-such-program"], {}, "no-such-program: No such file"),
        (["run"], {"run": b"#!/bin/sh\r\ntrue\r\n"}, "Windows line ends"),
        (["run"], {"run": b"#!/no/perl\n"}, "interpreter /no/perl"),
        (["run"], {"run": b"true\n"}, "no #! line"),
        (["echo", "\0"], {}, "null byte"),
        ([], {}, "empty"),
        (["true"], {"../up": b"x"}, "../up: not a safe name"),
        (["true"], {"a": b"x", "a/b": b"y"}, "a: two files or folders"),
    ],
)
def test_job_that_cannot_start_says_why(pool, command, files, cause):
    report = pool.run(command, files=files)

    assert report.outcome is Outcome.NOT_STARTED
    assert cause in report.detail


def test_jobs_run_side_by_side(pool, tmp_path):
    meet = "cd {}; touch {}; until [ -e {} ]; do sleep 0.01; done"

    attempts = [pool.add(meet.format(tmp_path, *pair)) for pair in ("ab", "ba")]

    assert [pool.report(attempt).exit_code for attempt in attempts] == [0, 0]


@pytest.mark.parametrize("need", ["cpus", "memory_bytes"])
def test_jobs_that_need_the_whole_host_take_turns(pool, tmp_path, need):
    eventually(lambda: pool.enrolments)
    everything = {need: getattr(pool.enrolments[0].machine, need)}
    alone = f"mkdir {tmp_path}/lock && sleep 0.1 && rmdir {tmp_path}/lock"

    with pool.changed:
        attempts = [pool.add(alone, **everything) for _ in range(2)]

    assert [pool.report(attempt).exit_code for attempt in attempts] == [0, 0]


def test_no_process_outlives_its_job(pool):
    spawn = (
        "from subprocess import Popen\n"
        "print(Popen(['/bin/sleep', '60'], env={}).pid)\n"
        "print(Popen(['/bin/sleep', '60'], start_new_session=True).pid)"
    )

    in_group, escaped = pool.files(pool.run([sys.executable, "-c", spawn]))["stdout"].split()

    assert eventually(lambda: is_dead(int(in_group)) and is_dead(int(escaped)))


def test_stopped_job_is_killed_and_forgotten(pool, tmp_path):
    attempt = pool.add(f"echo $$ > {tmp_path}/pid; exec sleep 60")
    pid = pid_in(tmp_path / "pid")

    pool.stop(attempt)

    assert eventually(lambda: is_dead(pid) and not (pool.work / "attempts" / attempt).exists())
    pool.run(["true"])
    assert attempt not in pool.reports


def test_folder_is_removed_once_the_result_is_accepted(pool):
    report = pool.run("mkdir -p a/b; touch a/b/c; chmod 500 a/b a")

    assert eventually(lambda: not (pool.work / "attempts" / report.attempt).exists())
