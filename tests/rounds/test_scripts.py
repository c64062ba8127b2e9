"""Open batches as a script sees them."""

import json
import math
from array import array
from pathlib import Path

import pytest

from batchyard import BatchyardError, TaskFailed, WaitTimeout, wire
from batchyard.sdk.functions import with_function
from scheduler.batches import control, deleting
from scheduler.batches.models import Batch
from tests.api.calls import set_quota
from tests.rounds import scripting
from tests.rounds.scripting import echo, given

pool, link, sdk = scripting.pool, scripting.link, scripting.sdk


@pytest.fixture
def batch(sdk):
    return sdk.open(command="solve", key="run")


def refused(call, *args, **keys):
    with pytest.raises(BatchyardError) as caught:
        call(*args, **keys)
    return caught.value


def test_a_map_gives_the_results_in_order_with_two_requests(batch, link):
    link.requests.clear()

    assert batch.map(range(7), shared="x", groups=3) == [[n, "x"] for n in range(7)]

    route = f"/api/v1/batches/{batch.id}/"
    assert link.requests == [f"POST {route}rounds/", f"GET {route}results/"]
    assert [round["sizes"] for round in batch.rounds()] == [[3, 2, 2]]


def test_numbers_arrive_exactly_and_arrays_as_lists(batch):
    numbers = [0.1, 1e16, -0.0, 5e-324, 2**70, math.inf, None, "0.10", {"é": True}]

    results = batch.map([*numbers, array("d", [1.5, 2])])

    assert repr(results) == repr([*numbers, [1.5, 2.0]])


def test_a_round_of_nothing_is_not_sent(batch):
    assert batch.map([]) == batch.add([]).results() == list(batch.rounds()) == []


@pytest.mark.parametrize(
    ("items", "shared", "words"),
    [([1, {2}], None, "Item 1 cannot"), ([1], 1j, "The shared value"), ("abc", None, "type str")],
)
def test_what_is_not_json_is_named(batch, items, shared, words):
    assert words in refused(batch.map, items, shared).detail


def test_jobs_that_are_no_list_are_refused(batch):
    assert "The jobs must be a list" in refused(batch.add, "abc").detail


def test_a_batch_that_is_deleted_after_its_last_round_does_not_stop_the_script(batch, link):
    with batch:
        deleting.delete(Batch.objects.get())

    assert link.requests[-1].endswith("/close/")


def test_listed_jobs_have_their_own_params_and_files(sdk):
    Path("a.txt").write_text("a")
    with sdk.open(command="echo {word} {tail}") as batch:
        jobs = [{"name": "a", "params": {"word": "007"}, "files": "a.txt"}, {"params": {"word": 2}}]
        tasks = batch.add(jobs, params={"tail": "!"}).results()

    assert [(task.name, task.stdout) for task in tasks] == [("a", "echo 007 !"), ("2", "echo 2 !")]
    assert batch.ok


def test_tasks_of_all_rounds_come_as_they_end_and_again_so_in_a_replay(sdk, pool):
    def run():
        batch, seen = sdk.open(command="solve", key="async"), []
        batch.start_map([1, 2], groups=2), batch.start_map([3])
        for task in batch.as_completed():
            seen += task.values
            if len(seen) == 1:
                batch.start_map([10 * seen[0]])
        return seen

    assert run() == run() == [3, 2, 1, 30]
    assert pool.ran == 4


def test_a_script_that_crashed_replays_its_rounds_and_goes_on(sdk, pool):
    def run(crash_at=None):
        with sdk.open(command="solve", key="run") as batch:
            for step in range(3):
                round = batch.start_map([step, step], groups=2)
                if step == crash_at:
                    raise KeyboardInterrupt
                assert round.results() == [step, step]
        return batch

    with pytest.raises(KeyboardInterrupt):
        run(crash_at=1)

    assert run().ok
    assert run().counts["total"] == pool.ran == 6


def test_a_replay_that_differs_is_refused_unless_it_goes_on_from_the_end(sdk, batch):
    batch.map([1])

    assert refused(sdk.open(command="solve", key="run").map, [2]).code == "round_differs"
    assert sdk.open(command="solve", key="run", replay=False).map([2]) == [2]
    assert sdk.attach(batch.id).round(1).results() == batch.round(1).results() == [1]


def test_a_key_does_not_hand_old_results_to_a_changed_program(sdk):
    Path("model.py").write_text("def f(x): return x")
    first = sdk.open(function="model.py:f", key="run")
    assert sdk.open(function="model.py:f", key="run", memory="1GB").id == first.id

    Path("model.py").write_text("def f(x): return -x")

    assert refused(sdk.open, function="model.py:f", key="run").code == "key_taken"
    first.cancel()
    assert sdk.open(function="model.py:f", key="run").id > first.id


def test_a_lost_reply_adds_no_second_round(sdk, link):
    batch = sdk.open(command="solve")
    link.replies_to_lose = 1

    assert batch.map([1]) == [1]
    assert len(list(batch.rounds())) == 1


def test_a_failed_task_raises_with_its_items_and_log_and_can_be_retried(batch, pool):
    def fails_on_3(task):
        failure = {"exit_code": 1, "stderr": b"noise\n" * 99 + b"ValueError: 3\n"}
        return failure if 3 in given(task, "items.json") else echo(task)

    pool.does, round = fails_on_3, batch.start_map(range(4), groups=2)

    error = refused(round.results)

    assert (type(error), error.code, error.job) == (TaskFailed, "task_failed", "2")
    assert (error.positions, error.items) == (range(2, 4), [2, 3])
    assert f"Job 2 (round 1 of batch {batch.id}, items 2 to 3: [2, 3]) failed." in str(error)
    assert str(error).endswith("noise\nValueError: 3")
    assert str(error).count("noise") < error.stderr.count("noise") == 99
    pool.does = echo
    batch.retry()
    assert round.results() == [0, 1, 2, 3]


def test_a_batch_that_pauses_itself_raises_a_tasks_error(batch, pool, monkeypatch):
    monkeypatch.setattr("scheduler.batches.false_starts.MIN_JOBS", 2)
    pool.does = lambda task: {"exit_code": 1, "stderr": b"ImportError: numpy\n"}

    error = refused(batch.map, range(30), groups=30)

    assert (type(error), error.stderr) == (TaskFailed, "ImportError: numpy\n")
    assert (batch.paused_itself, batch.counts["failed"]) == (True, 0)


def test_a_held_task_raises_until_it_is_given_more(sdk, pool):
    batch = sdk.open(command="solve", memory="1GB")
    pool.does = lambda task: {"outcome": wire.Outcome.OVER_MEMORY, "stderr": b"growing\n"}
    round = batch.start_map([1])

    error = refused(round.results)

    assert (error.code, error.stderr) == ("task_held", "growing\n")
    pool.does = echo
    batch.retry(memory="2GB")
    assert round.results() == [1]


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "wrote no"), (b"[1,", "not JSON"), (b"{}", "wrote {}"), (b"[1]", "1 for its 2 items")],
)
def test_results_that_do_not_fit_the_items_raise_with_the_log(batch, pool, content, words):
    outputs = {"results.json": content} if content else {}
    pool.does = lambda task: {"outputs": outputs, "stderr": b"oops"}

    error = refused(batch.map, [1, 2], groups=1)

    assert (error.code, error.stderr) == ("bad_results", "oops")
    assert words in error.detail


@pytest.mark.parametrize(
    ("act", "code"),
    [(lambda row: control.cancel(row, actor=None), "cancelled"), (deleting.delete, "not_found")],
)
def test_a_wait_ends_when_the_batch_is_stopped(batch, pool, act, code):
    pool.work = lambda: act(Batch.objects.get())

    assert refused(batch.map, [1]).code == code


def test_a_full_quota_refuses_a_round_and_holds_one_up_until_there_is_room(
    batch, submitter, capsys
):
    round = batch.start_map([1])
    set_quota(submitter, 1)

    assert refused(batch.map, [2]).code == "quota_exceeded"
    with pytest.raises(WaitTimeout):
        round.results(timeout=0)
    with pytest.raises(WaitTimeout):
        round.results(timeout=0)
    assert capsys.readouterr().err.count("disk quota is full") == 1
    set_quota(submitter, 10**6)
    assert (round.results(), batch.map([2])) == ([1], [2])


def test_an_ordinary_batch_is_waited_for_on_the_server(sdk, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("It slept through the news."))
    batch = sdk.submit(command="echo {index}", array="1-2")

    assert [result.stdout for result in batch.as_completed(timeout=60)] == ["echo 2", "echo 1"]


def test_a_function_of_a_file_is_sent_with_the_worker(sdk, host, monkeypatch, tmp_path):
    Path("lab_model.py").write_text("def f(x): return x")
    monkeypatch.syspath_prepend(tmp_path)

    sdk.open(function=__import__("lab_model").f).start_map([1])

    [task] = host.sync(free_cpus=1, free_memory_bytes=10**10).work
    assert task.command == ["python3", "batchyard_worker.py", "lab_model.py:f"]
    assert {"batchyard_worker.py", "lab_model.py"} < {file.name for file in task.files}
    assert task.warm


def test_a_function_of_a_package_is_imported_by_hosts():
    keys = with_function(json.dumps, {"name": None})

    assert (keys["command"][-1], len(keys["files"]), keys["name"]) == ("json:dumps", 1, "dumps")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"function": lambda x: x}, "at the top level of a file"),
        ({"function": "model.py"}, "FILE:NAME"),
        ({"function": "model.py:f"}, "There is no file"),
        ({"function": "model.py:f", "command": "x"}, "not both"),
    ],
)
def test_a_function_that_hosts_could_not_load_is_refused(sdk, keys, words):
    assert words in refused(sdk.open, **keys).detail
