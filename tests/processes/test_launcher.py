"""The launcher, run for real on what the server sends, and what the server makes of its bundle."""

import json
import random
import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest

from batchyard import names
from scheduler.boinc import launcher
from scheduler.dispatch.models import Attempt
from scheduler.reasons import in_words
from scheduler.site.models import SiteSettings
from tests.boinc.running import OUTPUT_TEMPLATE, Computer
from tests.e2e.site import alive, wait_for
from tests.factories import make_app, make_batch

ODD = ["a b", "", "$(touch x)", "*", 'it\'s "so"', "é,%s\\n", "-n", "two\nlines\n", "<a>&"]
TOOLS = [
    *("awk", "cat", "chmod", "cmp", "cp", "dd", "env", "find", "mkdir", "mkfifo"),
    *("ps", "rm", "sed", "sleep", "tail", "tr", "wc"),
]
# `timeout` moves its command to a process group of its own, and the subshell leaves an orphan.
BUSY = """
echo 0.25 > "$BATCHYARD_PROGRESS"; echo 'so far ]]> good' >&2
(sleep 100 &)
timeout 100 sleep 100
"""
CLIENT = ["/bin/sh", "-c", '"$@"; exit', "-"]


@pytest.fixture
def given(submitter, tmp_path):
    """A computer and its task, of an app that is the script."""

    def make(script, outputs=(), command=("./run",), **keys):
        toml = f"""
        name = "tool"
        command = {json.dumps(command)}
        files = ["run"]
        outputs = {json.dumps(list(outputs))}
        """
        make_app(tmp_path / "app", toml, run=f"#!/bin/sh\n{script}\n")
        make_batch(submitter, app="tool", **keys)
        computer = Computer()
        return computer, *computer.take()

    return make


@pytest.fixture
def ran(given, tmp_path):
    """The attempt, once its task has been run and reported."""

    def run(*args, how=None, **keys):
        computer, task = given(*args, **keys)
        computer.report(task.run(tmp_path, **how or {}))
        return Attempt.objects.get()

    return run


def files_of(attempt):
    return {str(output): output.open().read() for output in attempt.outputs.all()}


def job_processes(task):
    everything = psutil.process_iter(["cwd", "name"])
    return alive(each for each in everything if each.info["cwd"] == f"{task.slot}/job")


@pytest.fixture(params=["linux", "as on macOS"])
def system(request, tmp_path, monkeypatch):
    """The client's variables. On macOS sh is bash, and there is neither setsid nor /proc."""
    (tools := tmp_path / "bin").mkdir()
    for tool in [*TOOLS, "timeout", *["setsid"] * (request.param == "linux")]:
        (tools / tool).symlink_to(shutil.which(tool))
    if request.param != "linux":
        (tools / "sh").symlink_to(shutil.which("bash"))
        text = launcher.script().data.replace(b"/bin/sh", bytes(tools / "sh"))
        script = launcher.unstored(text.replace(b"/proc/", b"/no-proc/"))
        monkeypatch.setattr(launcher, "script", lambda: script)
    return {"PATH": str(tools)}


def test_arguments_and_files_arrive_as_they_were_given(ran, system):
    script = """printf '[%s]' "$@"; cat 'in put/50% é.txt' > 'out/-r é%'; cp run out/tool"""

    attempt = ran(
        script,
        ["out/"],
        ["run", *ODD],
        files=[("in put/50% é.txt", b"\0data")],
        how={"env": system},
    )

    files = files_of(attempt)
    assert attempt.state == "accepted"
    assert files.keys() == {"stdout", "out/-r é%", "out/tool"}
    assert files["stdout"].decode() == "".join(f"[{argument}]" for argument in ODD)
    assert files["out/-r é%"] == b"\0data"
    assert [output.name for output in attempt.outputs.filter(executable=True)] == ["out/tool"]


def test_a_job_has_the_agents_variables_and_none_of_the_clients(ran):
    attempt = ran("env; ls", cpus=2, how={"env": {"PATH": "/usr/bin:/bin", "SECRET": "1"}})

    *lines, listing = files_of(attempt)["stdout"].decode().splitlines()
    variables = dict(line.split("=", 1) for line in lines)
    assert listing == "run"
    assert {"SECRET", "LC_ALL"}.isdisjoint(variables)
    assert variables["HOME"] == variables["TMPDIR"] != variables["PWD"]
    assert (variables["BATCHYARD_JOB"], variables["LANG"]) == ("1", "C.UTF-8")
    assert variables["BATCHYARD_CPUS"] == variables["OMP_NUM_THREADS"] == "2"


def test_orders_too_long_for_a_command_line_come_in_a_file(ran):
    argument = "é" * launcher.MAX_ORDERS_BYTES

    attempt = ran('printf %s "$1"', command=["./run", argument])

    assert files_of(attempt) == {"stdout": argument.encode()}


def test_a_glob_takes_neither_links_nor_inputs_that_are_unchanged(ran):
    script = "echo 2 >> b.txt; mkdir d; touch c.txt d/deep.txt; ln -s a.txt link.txt"

    attempt = ran(script, ["*.txt"], files=[("a.txt", b"1"), ("b.txt", b"1")])

    assert files_of(attempt) == {"b.txt": b"12\n", "c.txt": b""}


def test_globs_mean_what_they_mean_to_the_agent():
    chance = random.Random(7)

    def path(parts):
        return "/".join(chance.choices(parts, k=chance.randint(1, 3)))

    globs = ["*", "**", "a", "a*", "?", "[ab]", "[!a]*", "*.c", "b b"]
    cases = [
        (path(["a", "b", "ab.c", ".c", "b b"]), path(globs) + chance.choice(["", "", "/"]))
        for _ in range(1500)
    ]
    functions = launcher.script().data.decode().partition("\ncase $1 in\n--run")[0]
    calls = "".join(f"matches '{name}/' '{glob}/'; echo $?\n" for name, glob in cases)

    said = subprocess.run(["sh"], input=f"{functions}\n{calls}", capture_output=True, text=True)

    assert said.stdout.split() == ["0" if names.matches(*case) else "1" for case in cases]


@pytest.mark.parametrize(
    ("script", "keys", "words"),
    [
        ("kill -SEGV $$", {}, "killed by signal 11"),
        ("", {"command": ["no-such-thing"]}, "could not be started: no-such-thing"),
        ("touch other", {"outputs": ["*.csv"]}, "did not write its output “*.csv”"),
        ("head -c 101 /dev/zero > big", {"outputs": ["big"]}, "“big” takes the job past"),
        ("touch 'out/a\nb'", {"outputs": ["out/"]}, "has a name that cannot be stored"),
    ],
    ids=["signal", "no program", "no output", "too large", "bad name"],
)
def test_a_jobs_own_faults_are_told_as_under_the_agent(ran, script, keys, words):
    SiteSettings.objects.update(max_output_bytes=100)

    attempt = ran(script, **keys)

    assert attempt.state == "failed"
    assert words in in_words(attempt.reason)


@pytest.mark.parametrize(
    ("script", "outputs", "words"),
    [
        ("echo > out", {"out"}, ""),
        ("echo > out; echo > extra", {"out", "extra"}, ""),
        ("head -c 201 /dev/zero > out", set(), "past its limit of 200 B"),
    ],
    ids=["optional, absent", "optional, written", "max_nbytes"],
)
def test_a_templates_terms_hold_for_a_plain_program(submitter, tmp_path, script, outputs, words):
    template = OUTPUT_TEMPLATE.replace("<max_nbytes>100000</max_nbytes>", "")
    template = template.replace("</name>", "</name><max_nbytes>100</max_nbytes>")
    toml = 'name = "tool"\ncommand = ["./run"]\nfiles = ["run"]\noutput_template = "o"'
    make_app(tmp_path / "app", toml, run=f"#!/bin/sh\n{script}\n", o=template)
    make_batch(submitter, app="tool")
    computer = Computer()

    computer.report(computer.take()[0].run(tmp_path))

    attempt = Attempt.objects.get()
    assert (attempt.state, files_of(attempt).keys()) == ("failed" if words else "accepted", outputs)
    assert words in in_words(attempt.reason)


def test_a_failed_job_keeps_the_end_of_its_logs_byte_for_byte(ran):
    SiteSettings.objects.update(max_log_bytes=100)

    attempt = ran(r"seq 1000; printf 'a ]]> \0\377\nno luck\n' >&2; touch out; exit 3", ["out"])

    files = files_of(attempt)
    assert (attempt.state, attempt.exit_code, attempt.error_line) == ("failed", 3, "no luck")
    assert files.keys() == {"stdout", "stderr"}
    assert files["stderr"] == b"a ]]> \0\xff\nno luck\n"
    assert files["stdout"].startswith(b"[The first 3,839 bytes of this log were cut.]\n")
    assert files["stdout"].endswith(b"\n1000\n")
    assert len(files["stdout"]) <= 100


def test_what_a_job_leaves_running_is_killed(given, tmp_path):
    _computer, task = given("sleep 100 &")

    task.run(tmp_path)

    wait_for(lambda: not job_processes(task))


@pytest.fixture
def busy(system, given, tmp_path):
    """A launcher, or what was put ``before`` it, once its job's four processes run."""
    _computer, task = given(BUSY)
    started = []

    def start(**how):
        started.append(task.start(tmp_path, env=system, **how))
        wait_for(lambda: [p.info["name"] for p in job_processes(task)].count("sleep") == 2)
        return task, started[0]

    yield start
    for process in [*started, *job_processes(task)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    started[0].wait()


def test_it_passes_on_progress_and_obeys_suspend_resume_and_abort(busy):
    task, process = busy()

    def stopped():
        return [job.status() == psutil.STATUS_STOPPED for job in job_processes(task)]

    wait_for(lambda: "<fraction_done>0.25</fraction_done>" in (task.channel(5) or ""))
    task.tell("<suspend/>")
    wait_for(lambda: stopped() == [True] * 4)
    assert task.channel(0) is None
    task.tell("<resume/>")
    wait_for(lambda: stopped() == [False] * 4)
    task.tell("<abort/>")

    assert process.wait(30) == 194
    wait_for(lambda: not job_processes(task))
    assert (task.slot / "stderr.txt").read_text() == "so far ]] > good\n"


def test_told_to_quit_it_leaves_the_job_to_be_started_again(busy):
    task, process = busy()

    task.tell("<quit/>")

    assert process.wait(30) == 0
    wait_for(lambda: not job_processes(task))
    assert not (task.slot / "boinc_finish_called").exists()


@pytest.mark.parametrize("before", [[], CLIENT], ids=["it", "its client"])
def test_the_job_dies_with(busy, before):
    task, process = busy(before=before)

    process.kill()

    wait_for(lambda: not job_processes(task))
