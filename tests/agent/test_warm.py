import itertools
import os
import signal

import pytest

from batchyard.wire import Limits, Outcome
from tests.agent import warm
from tests.agent.harness import eventually, is_dead, is_frozen, pid_in
from tests.agent.steered import OBEYING_STDIN, steered

_batches = itertools.count(100)


class Batch:
    def __init__(self, server, **fields):
        self.server, self.fields = server, {"batch": next(_batches)} | fields

    def add(self, *args, **fields):
        return warm.add(self.server, *args, **self.fields | fields)

    def run(self, *args, **fields):
        return self.server.report(self.add(*args, **fields))

    def load(self, *args, **fields):
        return warm.load_of(self.server, self.run(*args, **fields))

    def files(self, *args, **fields):
        return self.server.files(self.run(*args, **fields))

    def pid(self, script="true", **fields):
        return int(self.files(f"echo $$ > pid; {script}", outputs=["pid"], **fields)["pid"])


@pytest.fixture
def batch(pool):
    return Batch(pool)


def test_a_program_is_loaded_once_and_that_time_is_told_apart(batch, pool):
    slow = {"load.sh": b"sleep 0.2"}

    first, second = batch.run(files=slow), batch.run(files=slow)

    assert warm.load_of(pool, first) == warm.load_of(pool, second)
    assert first.elapsed_seconds >= first.load_seconds >= 0.2
    assert second.load_seconds == 0


def test_the_same_program_runs_cold(batch):
    assert batch.load(warm=False) != batch.load(warm=False)


def test_a_program_that_knows_nothing_of_workers_runs_as_ever(pool):
    reports = [pool.run(f"echo {n}; exit {n}", warm=True, batch=5) for n in (0, 3)]

    assert [(r.exit_code, pool.files(r)["stdout"]) for r in reports] == [(0, b"0\n"), (3, b"3\n")]


def test_each_job_has_its_own_name_files_logs_and_exit_code(batch, pool):
    script = 'echo "$BATCHYARD_JOB" $(find . -type f | sort); echo "$BATCHYARD_JOB" >&2; '
    first = batch.run(script + "mkdir b; touch b/c; (exit 4)", {"a/1": b"1"}, job="one")
    second = batch.run(script + "cp a/2 out/x", {"a/2": b"2"}, ["out/x"], job="two")

    assert (first.exit_code, second.exit_code, second.load_seconds) == (4, 0, 0)
    assert pool.files(first) == {
        "stdout": b"loading\none ./a/1 ./load ./worker.sh\n",
        "stderr": b"one\n",
    }
    files = pool.files(second)
    assert files["stdout"] == b"two ./a/2 ./load ./worker.sh\n"
    assert (files["stderr"], files["out/x"]) == (b"two\n", b"2")


def test_an_input_stays_in_place_unless_a_job_changes_it_or_has_another(batch):
    look = "ls -i model | cut -d' ' -f1; cat model; ln model $TMPDIR/$BATCHYARD_JOB"
    jobs = [("", b"a"), ("; printf b > model", b"a"), ("", b"a"), ("", b"c")]

    printed = [
        batch.files(look + more, {"model": model}, job=f"j{n}")["stdout"].split()[-2:]
        for n, (more, model) in enumerate(jobs)
    ]

    inodes, contents = zip(*printed, strict=True)
    assert contents == (b"a", b"a", b"a", b"c")
    assert inodes[0] == inodes[1] != inodes[2] != inodes[3]


def test_an_input_that_is_named_as_an_output_comes_back_each_time(batch):
    for _ in range(2):
        assert batch.files(files={"data/a": b"1"}, outputs=["data/"])["data/a"] == b"1"


def test_big_files_and_long_logs_are_treated_as_a_cold_jobs(batch):
    big = os.urandom(2**20)

    for _ in range(2):
        files = batch.files("cp big out; seq 9999", {"big": big}, ["out"], max_log_bytes=100)

        assert files["out"] == big
        assert files["stdout"].startswith(b"[The first 48,")
        assert files["stdout"].endswith(b"9998\n9999\n")


def test_progress_and_the_live_log_are_the_jobs_own(batch, pool, tmp_path):
    def progress_of(attempt):
        pool.evict("nothing")
        held = (each for sync in pool.syncs for each in sync.held if each.started)
        return [each.progress for each in held if each.attempt == attempt]

    os.mkfifo(gate := tmp_path / "gate")
    first = batch.add(f"echo 0.5 > $BATCHYARD_PROGRESS; cat {gate}")
    eventually(lambda: 0.5 in progress_of(first))
    gate.write_text("")
    pool.report(first)
    second = batch.add(f"echo so far; cat {gate}")
    log = pool.work / "attempts" / second / "stdout"

    assert eventually(lambda: log.exists() and log.read_text()) == "so far\n"
    assert set(eventually(lambda: progress_of(second))) == {None}
    gate.write_text("")
    assert pool.report(second).load_seconds == 0


def test_a_worker_serves_only_its_own_batch_and_needs(batch, pool):
    own = batch.load()

    assert own not in (Batch(pool).load(), batch.load(network=True))
    assert batch.load() == own


def test_a_worker_that_takes_no_arguments_serves_only_its_own_command(pool):
    loop = 'echo ready > $BATCHYARD_REPLY; while cat $BATCHYARD_NEXT > /dev/null; do echo "$0" $$'
    loop += "; echo 0 > $BATCHYARD_REPLY; done"

    reports = [pool.run(["sh", "-c", loop, word], warm=True, batch=6) for word in "aba"]

    first, other, again = (pool.files(report)["stdout"] for report in reports)
    assert first == again
    assert (first[:1], other[:1]) == (b"a", b"b")


def test_a_job_with_a_line_break_in_an_argument_runs_cold(batch):
    own = batch.load()

    assert batch.files("echo 1\necho 2")["stdout"] == b"loading\n1\n2\n"
    assert batch.load() == own


@pytest.mark.parametrize(
    ("script", "limits", "ending"),
    [
        ("exit 3", Limits(), (Outcome.EXITED, 3)),
        ("kill -9 $$", Limits(), (Outcome.EXITED, -9)),
        ("sleep 60", Limits(seconds=2), (Outcome.OVER_TIME, None)),
        ("x=$(head -c 30000000 /dev/zero | tr '\\0' x)", Limits(memory_bytes=2 * 10**7), None),
        ("head -c 200000 /dev/urandom > $TMPDIR/x", Limits(disk_bytes=10**5), None),
        ("echo done > $BATCHYARD_REPLY; sleep 60", Limits(), (Outcome.NOT_STARTED, None)),
    ],
)
def test_a_worker_that_goes_wrong_fails_one_job_and_is_replaced(pool, script, limits, ending):
    batch = Batch(pool, limits=limits)
    over = Outcome.OVER_MEMORY if limits.memory_bytes else Outcome.OVER_DISK
    pid = batch.pid()

    report = batch.run(script)

    assert (report.outcome, report.exit_code) == (ending or (over, None))
    assert is_dead(pid)
    assert batch.pid() != pid


def test_a_wrong_reply_is_named(pool):
    report = pool.run("echo hello > $BATCHYARD_REPLY; sleep 60", warm=True)

    assert report.detail == (
        "sh: it wrote 'hello' to $BATCHYARD_REPLY, when it was to write ready, "
        "and at most the number of its arguments"
    )


@pytest.mark.parametrize("then", ["exit 1", "sleep 0.1"])
def test_a_worker_that_dies_or_replies_again_between_jobs_fails_none(batch, then):
    first = batch.load(f"echo 0 > $BATCHYARD_REPLY; {then}")

    assert batch.load() != first


def test_a_worker_that_hangs_between_jobs_fails_none(server, agents):
    """It has an agent of its own, since on a busy machine this one gives up on sound workers."""
    agents.start(prelude="import batchyard.agent.warm.worker as w; w.PATIENCE_SECONDS = 0.3")
    batch = Batch(server)
    first = batch.load("echo 0 > $BATCHYARD_REPLY; sleep 60")

    assert batch.load() != first


def test_cancelling_a_job_ends_its_worker(batch, pool, tmp_path):
    pid = batch.pid()
    attempt = batch.add(f"sleep 60 & echo $! > {tmp_path}/pid; wait")
    child = pid_in(tmp_path / "pid")

    pool.stop(attempt)

    eventually(lambda: is_dead(pid) and is_dead(child))


def test_a_resumable_job_is_evicted_with_its_checkpoint(batch, pool, tmp_path):
    resuming = pool.resuming("state", saved={"state": b"1"})
    batch.load(resuming=resuming)
    script = f"trap 'printf 2 >> state; exit' TERM; echo $$ > {tmp_path}/pid; sleep 60 & wait"
    attempt = batch.add(script, resuming=resuming)
    pid_in(tmp_path / "pid")

    pool.evict(attempt)

    report = pool.report(attempt)
    assert (report.outcome, report.load_seconds) == (Outcome.INTERRUPTED, 0)
    assert pool.files(report)["state"] == b"12"


def test_an_idle_worker_is_frozen_until_its_next_job(batch):
    pid = batch.pid()

    eventually(lambda: is_frozen(pid))

    assert batch.pid() == pid


def test_idle_workers_are_bounded_in_number(pool):
    pids = [Batch(pool).pid() for _ in range(5)]

    assert list(map(is_dead, pids)) == [True, False, False, False, False]


def test_an_idle_workers_memory_is_offered_and_freed_before_it_is_used(pool):
    memory = pool.enrolments[0].machine.memory_bytes
    pid = Batch(pool).pid(memory_bytes=memory // 2)
    eventually(lambda: pool.syncs[-1].free_memory_bytes == memory)

    beside = pool.run(f"kill -0 {pid}", memory_bytes=memory // 4)
    instead = pool.run(f"kill -0 {pid}", memory_bytes=memory // 4 * 3)

    assert (beside.exit_code, instead.exit_code) == (0, 1)


def test_an_idle_worker_gives_up_its_gpu(server, agents):
    one_gpu = "gpus.Gpu('nvidia', '0')"
    changes = f"from batchyard.agent import gpus; changes = dict(gpus=[{one_gpu}])"
    agents.start(prelude=OBEYING_STDIN + changes)
    batch = Batch(server, gpus=1)
    pid = batch.pid()
    assert (server.run(f"kill -0 {pid}").exit_code, batch.pid()) == (0, pid)

    assert server.run(f"kill -0 {pid}", gpus=1).exit_code == 1


def test_an_idle_worker_ends_after_its_time_and_leaves_no_folder(server, agents):
    agents.start(prelude="import batchyard.agent.warm.pool as p; p.IDLE_SECONDS = 0.1")

    pid = Batch(server).pid()

    eventually(lambda: is_dead(pid) and not any((agents.work / "warm-workers").iterdir()))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_the_agent(server, agents, how):
    agent = agents.start()
    pid = Batch(server).pid()
    eventually(lambda: is_frozen(pid))

    agent.send_signal(how)

    eventually(lambda: is_dead(pid))


def test_the_owner_reaches_busy_and_idle_workers(server, agents, tmp_path):
    agent, batch = steered(agents), Batch(server)
    os.mkfifo(gate := tmp_path / "gate")
    idle, busy = Batch(server).pid(), batch.pid()
    attempt = batch.add(f"echo $$ > {tmp_path}/pid; cat {gate}")
    pid_in(tmp_path / "pid")

    agent.do("controls.throttle(frozen=True)")
    eventually(lambda: is_frozen(busy))
    agent.do("controls.throttle(frozen=False); controls.suspend('in_use')")
    eventually(lambda: is_frozen(busy) and is_dead(idle))
    agent.do("controls.carry_on(); controls.drain()")
    gate.write_text("")

    assert server.report(attempt).exit_code == 0
    assert agent.wait(15) == 0
    assert is_dead(busy)
