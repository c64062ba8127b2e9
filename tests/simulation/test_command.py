import gzip
import json
from io import StringIO
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError, call_command

from scheduler.simulation.host_files import read_speeds
from scheduler.simulation.policies import POLICIES
from scheduler.simulation.traces import read_trace

MEASURES = {"mean_turnaround", "mean_slowdown", "p95_slowdown", "waste"}
SMALL = ("--pool-size", "20", "--days", "0.2")


def job(at, seconds, user=1, processors=1, requested=-1):
    return f"1 {at} -1 {seconds} {processors} -1 -1 -1 {requested} -1 -1 {user} 1 -1 -1 1 -1 -1\n"


TRACE = "; Version: 2.2\n" + job(100, 600) + job(130, 900) + job(150, 60, user=2)


def simulate(*arguments):
    call_command("simulate", *map(str, arguments), stdout=(output := StringIO()))
    return output.getvalue()


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.swf"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_reports_the_four_measures_as_json(policy, write):
    hosts = write("gflops\n3.5\n12\n30\n", "hosts.csv")

    results = json.loads(
        simulate("--trace", write(TRACE), "--hosts", hosts, "--policy", policy, "--json")
    )

    assert all(isinstance(results[name], float) for name in MEASURES)
    assert (results["batches"], results["unfinished"]) == (2, 0)


def test_measures_are_printed_by_name(write):
    lines = simulate("--trace", write(TRACE)).splitlines()

    assert {line.split()[0] for line in lines} >= MEASURES


def test_a_setting_changes_the_run(write):
    trace = write("".join(job(0, 3600) for _ in range(200)))
    arguments = ("--trace", trace, "--availability", "as-published", "--json")

    usual = json.loads(simulate(*arguments))
    sparing = json.loads(simulate(*arguments, "--set", "max_live_attempts=1"))

    assert sparing["waste"] == 0 < usual["waste"]


def test_plot_has_a_dot_for_each_batch(write, tmp_path):
    simulate("--trace", write(TRACE), "--plot", tmp_path / "run.svg")

    assert len(ElementTree.parse(tmp_path / "run.svg").findall(".//{*}circle")) == 2


def test_jobs_form_batches_by_user_and_gap(write):
    steady_stream = "".join(job(at, 5, user=3) for at in range(1000, 5000, 200))

    batches = read_trace(write(TRACE + job(500, 30) + steady_stream))

    sizes = [(batch.submitter, batch.at, len(batch.costs)) for batch in batches]
    assert sizes == [(1, 0, 2), (2, 50, 1), (1, 400, 1), (3, 900, 19), (3, 4700, 1)]


def test_unknown_times_are_skipped_and_parallel_jobs_keep_their_work(write):
    [batch] = read_trace(write(job(0, -1) + job(1, 50, processors=3, requested=70) + job(2, 0)))

    assert (batch.costs, batch.stated) == ([50, 50, 50, 1], 70)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(TRACE.encode(), mtime=0),
        TRACE.replace("\n", "\r\n").encode("utf-8-sig"),
        TRACE.encode("utf-16"),
        ("; Université\n\n" + TRACE.replace(" ", "\t")).encode("latin-1"),
    ],
    ids=["gzip", "windows", "utf-16", "latin-1"],
)
def test_trace_reads_the_same_however_it_was_saved(content, write):
    assert read_trace(write(content, "saved")) == read_trace(write(TRACE))


def test_hosts_read_as_a_spreadsheet_saves_them(write):
    assert read_speeds(write("\ufeffName;GFLOPS\r\na;1,5\r\nb;20\r\n\r\n", "h.csv")) == [1.5, 20]


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        ("--trace", TRACE + "1 2 3\n", "Line 5: A job has 18 numbers .* has 3"),
        ("--trace", job(0, "nan"), "Line 1: “nan” is not a number"),
        ("--trace", "; nothing\n", "has no job"),
        ("--trace", job(0, 5, processors=10**9), "Use a part of it"),
        ("--trace", gzip.compress(TRACE.encode(), mtime=0)[:-9], "damaged or cut short"),
        ("--hosts", "gflops\n1\nfast\n", "Line 3: “fast” is not a number"),
        ("--hosts", "gflops\n1\n0\n", "Line 3: “0” is no host's speed"),
        ("--hosts", "speed\n1\n", "needs a column “gflops”"),
    ],
)
def test_bad_file_gets_one_message_with_its_name(flag, content, message, write):
    with pytest.raises(CommandError, match=f"input.txt: .*{message}"):
        simulate(flag, write(content, "input.txt"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--trace", "missing.swf"], "missing.swf: No such file"),
        (["--set", "waste_fracton=0.1"], "Did you mean “waste_fraction”"),
        (["--set", "min_copies=1.5"], "whole number"),
        (["--set", "min_copies=-1"], "cannot be negative"),
        (["--set", "max_live_attempts=0"], "must be from 1 to 100"),
        (["--set", "min_copies"], "min_copies=VALUE"),
        (["--policy", "fifo", "--set", "min_copies=1"], "--set is for the policy batchyard"),
        (["--days", "0"], "must be above 0"),
    ],
)
def test_bad_argument_says_what_is_wrong(arguments, message):
    with pytest.raises(CommandError, match=message):
        simulate(*SMALL, *arguments)
