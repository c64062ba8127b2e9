"""The keeper's reasoning, and the command. tests/clusters has the real Slurm and HTCondor."""

import json
import os
import stat
import subprocess
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest

from batchyard import wire
from batchyard.agent.errors import Fatal, Unavailable
from batchyard.pilots import folder as folders
from batchyard.pilots.cluster import Cluster, Job, State
from batchyard.pilots.folder import Folder
from batchyard.pilots.keeper import Keeper
from batchyard.pilots.slurm import Slurm
from batchyard.pilots.watching import ENROL_SECONDS, YOUNG_SECONDS
from tests.client.loopback import HANG_UP, problem

STARTED = "Pilot started on node-7.\n"
ENROLLED = STARTED + "Host 3 of pool home at https://pool.example.org.\n"
WORKED = ENROLLED + "Got its first job.\n"
DEMAND = "/dispatch/v1/demand/"


def ended(log, status=0, seconds=20):
    return f"{log}Pilot ended after {seconds} s with status {status}.\n"


class World(Cluster):
    """A queue in memory, a portal that wants ``hosts``, and a clock."""

    def __init__(self, folder):
        self.state, self.queue, self._ids = folder, {}, count(1)
        self.hosts, self.now, self.script, self.down = 0, 1000, "true", set()

    def round(self, after=1, most=10):
        """Each by a new keeper, as under cron."""
        self.now += after
        return Keeper(self, self.state, self.demand, most).round(self.now)

    def start(self, id, log):
        self.queue[id] = Job(id, State.RUNNING)
        self.state.log(id).write_text(log)

    def end(self, log, *ids):
        for id in ids or list(self.queue):
            self.start(id, log)
            del self.queue[id]

    def demand(self):
        self._answer("portal")
        return wire.Demand(4 * self.hosts, self.hosts)

    def files(self):
        return {"pilot.sh": self.script}

    def submit(self):
        id = next(self._ids)
        self.queue[id] = Job(id, State.QUEUED)
        self._answer("submit")
        return id

    def jobs(self):
        self._answer("queue")
        return list(self.queue.values())

    def remove(self, ids, *, only_queued):
        self._answer("remove")
        for id in ids:
            del self.queue[id]

    def _answer(self, part):
        if part in self.down:
            raise Unavailable(f"The {part} is down.")


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)
    with closing(Folder(tmp_path / "state")) as folder:
        yield World(folder)


@pytest.fixture
def three(world):
    """Work for three pilots, and three in the queue."""
    world.hosts = 3
    assert world.round().submitted == [1, 2, 3]
    return world


def test_queued_and_starting_pilots_count_against_the_demand(three):
    three.start(1, STARTED)
    three.start(2, ENROLLED)
    assert three.round().submitted == []

    three.start(2, WORKED)
    done = three.round()
    assert (done.submitted, done.queued, done.starting, done.working) == ([4], 2, 1, 1)


def test_there_are_never_more_than_the_most(three):
    three.hosts = 1000
    three.start(1, WORKED)

    assert three.round(most=4).submitted == [4]
    assert three.round(most=0).withdrawn == [2, 3, 4]
    assert list(three.queue) == [1]


def test_the_newest_are_withdrawn_first_and_are_not_mourned(three):
    three.hosts = 1

    assert three.round().withdrawn == [2, 3]
    assert three.round().failures == 0


def test_other_flags_replace_the_queued_pilots(three):
    three.start(1, WORKED)
    three.script = "false"

    done = three.round()

    assert (done.withdrawn, done.submitted) == ([2, 3], [4, 5, 6])
    assert (three.state.path / "pilot.sh").read_text() == "false"


@pytest.mark.parametrize("part", ["portal", "queue", "remove"])
def test_an_outage_changes_nothing(three, part):
    three.hosts, three.down = 0, {part}
    done = three.round()
    assert (done.ok, done.trouble, list(three.queue)) == (False, f"The {part} is down.", [1, 2, 3])

    three.hosts, three.down = 3, set()
    done = three.round()
    assert (done.ok, done.failures, done.submitted) == (True, 0, [])


def test_a_pilot_whose_receipt_was_lost_is_not_submitted_twice(world):
    world.hosts, world.down = 2, {"submit"}
    world.round()
    world.down = set()

    assert world.round().submitted == [2]


def test_a_damaged_ledger_is_made_up_from_the_queue(three):
    (three.state.path / "ledger.json").write_text("{")

    assert three.round().queued == len(three.queue) == 3


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ("", "left the queue without writing"),
        (ended(STARTED + "No route.\n", 1), "never enrolled. Its last words: “No route.”"),
        (
            ended(WORKED + "Disk gone.\n", 1),
            "died young, with status 1. Its last words: “Disk gone.”",
        ),
        (WORKED, "died young, killed outright"),
        (ended(ENROLLED), "got no work, though some waited"),
    ],
)
def test_three_failures_bring_a_pause_that_names_a_log(three, log, said):
    three.end(log)

    done = three.round()

    assert (done.ok, done.submitted, done.paused_until) == (False, [], three.now + 60)
    assert f"Pilot 3 {said}" in done.last_failure
    assert str(three.state.log(3)) in done.last_failure


@pytest.mark.parametrize("log", [ended(WORKED), ended(WORKED, 137, seconds=YOUNG_SECONDS)])
def test_a_pilot_that_did_its_work_is_no_failure(three, log):
    three.end(log)

    assert three.round().failures == 0


@pytest.mark.parametrize("lull", [{"hosts": 0}, {"down": {"portal"}}])
def test_pilots_are_not_blamed_for_a_time_without_work(three, lull):
    for id in (1, 2, 3):
        three.start(id, ENROLLED)
    vars(three).update(lull)
    three.round()
    three.end(ended(ENROLLED))
    three.hosts, three.down = 3, set()

    assert three.round().submitted == [4, 5, 6]


def test_pauses_double_up_to_an_hour_with_one_pilot_between_them(three):
    pauses = []
    for _ in range(8):
        three.end(STARTED)
        pauses.append(pause := three.round().paused_until - three.now)
        assert three.round(after=pause - 1).submitted == []
        assert len(three.round().submitted) == 1
        assert three.round().submitted == []

    assert pauses == [60, 120, 240, 480, 960, 1920, 3600, 3600]


def test_one_pilot_that_works_and_lives_ends_the_caution(three):
    three.end(STARTED)
    three.round()
    three.start(*three.round(after=60).submitted, WORKED)

    assert three.round().submitted == []
    assert three.round(after=YOUNG_SECONDS).submitted == [5, 6, 7]


def test_an_old_healthy_pilot_does_not_hide_the_deaths_of_new_ones(three):
    three.start(1, WORKED)
    three.round()
    three.round(after=YOUNG_SECONDS)
    for id in (2, 3, 4):
        three.end(STARTED, id)
        done = three.round()

    assert done.paused_until


def test_other_flags_end_a_pause(three):
    three.end(STARTED)
    three.round()
    three.script = "mended"

    assert three.round().submitted == [4, 5, 6]


def test_held_and_hanging_pilots_are_removed(three):
    three.queue[1] = Job(1, State.STUCK, "Transfer input files failure")
    three.start(2, STARTED + "Loading modules\n")

    assert three.round().last_failure == "Pilot 1 was held: Transfer input files failure."
    assert "Pilot 2 never enrolled" in three.round(after=ENROL_SECONDS + 1).last_failure
    assert list(three.queue) == [3, 4, 5]


def test_only_the_newest_logs_of_ended_pilots_are_kept(three, monkeypatch):
    monkeypatch.setattr(folders, "KEPT_LOGS", 1)
    three.start(1, WORKED)
    three.end(ended(WORKED), 2, 3)
    for id in (1, 2, 3):
        os.utime(three.state.log(id), (id, id))

    three.round()

    assert [three.state.log(id).exists() for id in (1, 2, 3)] == [True, False, True]


def test_a_folder_serves_one_keeper_and_holds_nothing_else(world, write):
    with pytest.raises(Fatal, match="Another `batchyard pilots` is using"):
        Folder(world.state.path)
    with pytest.raises(Fatal, match="has other files in it"):
        Folder(write("mine/token").parent)


# The command.


@pytest.fixture
def pilots(cli, server, project, monkeypatch):
    """With a Slurm whose queue is empty."""
    monkeypatch.setattr(Slurm, "programs", ())
    monkeypatch.setattr(Slurm, "jobs", lambda self: [])
    monkeypatch.setenv("BATCHYARD_ENROLMENT_TOKEN", "bye_secret")
    server.on("POST", DEMAND, {"jobs": 0, "hosts": 0})
    return lambda *flags, kind="slurm": cli("pilots", kind, "--state-dir=state", "--once", *flags)


def test_the_portal_is_asked_about_the_host_that_a_pilot_will_be(pilots, server):
    size = "--cpus=8", "--gpus=2", "--disk=1GB", "--wall-time=1h", "--allow-scripts"
    facts = "--attribute=site=chem", "--expect=has_avx2=no", "--expect-runner=apptainer"

    done = pilots(*size, *facts, "--", "--app=fit", "--allow-network", "--probe=/only/on/nodes")

    assert (
        done.out == "No waiting job fits these pilots. Pilots: 0 queued, 0 starting, 0 working.\n"
    )
    asked = json.loads(server.seen("POST", DEMAND)[0].body)
    machine = SimpleNamespace(**asked["machine"])
    assert "dataset" in machine.keeps
    assert machine.cache_bytes == min(20 * 10**9, machine.disk_bytes or 10**12)
    assert (machine.cpus, machine.gpus, machine.memory_bytes) == (8, 2, 16 * 10**9)
    assert (machine.runners, machine.app_names) == (["plain", "apptainer"], ["fit", "script"])
    assert (machine.allow_scripts, machine.allow_network) == (True, True)
    assert machine.attributes.items() >= {"site": "chem", "has_avx2": "no", "pilot": True}.items()
    assert asked["seconds"] == 3600 - 60 - 75


def test_the_token_is_remembered_in_private_unless_it_is_refused(pilots, server, monkeypatch):
    monkeypatch.delenv("BATCHYARD_ENROLMENT_TOKEN")
    assert "no enrolment token" in pilots().err
    assert "can see --token" in pilots("--token=bye_good").err
    server.on("POST", DEMAND, problem(401, "not_authenticated"), {"jobs": 0, "hosts": 0})
    assert "does not accept this enrolment token" in pilots("--token=bye_typo").err

    assert "no enrolment token" in pilots(f"--url={server.url}/another").err
    assert pilots().code == 0
    assert server.requests[-1].headers["Authorization"] == "Bearer bye_good"
    modes = [stat.S_IMODE(os.lstat(name).st_mode) for name in ("state", "state/token")]
    assert modes == [0o700, 0o600]


def test_an_old_portal_an_absent_one_and_an_absent_cluster_are_named(pilots, server, monkeypatch):
    server.on("POST", DEMAND, problem(404, "not_found"), HANG_UP)
    assert "too old for pilots" in pilots().err
    done = pilots("--json")
    assert (done.code, json.loads(done.out)["trouble"][:12]) == (1, "Cannot reach")
    monkeypatch.setenv("PATH", "")
    assert "condor_submit is not on the PATH" in pilots(kind="htcondor").err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("slurm -- --token=bye_secret", "Give --token before --"),
        ("slurm -- --slots=4", "Give --cpus before --"),
        ("slurm -- --alow-network", "The agent would refuse this. No such option"),
        ("slurm -- drain", "The agent would refuse this. Got unexpected extra argument"),
        ("slurm -- --probe=probes", "as an absolute path"),
        ("slurm --attribute=site", "is not KEY=VALUE"),
        ("slurm --expect=arch=aarch64", "--expect cannot set arch"),
        ("slurm --directive=qos=low", "like '--qos=low'"),
        ("slurm --directive=--array=1-9", "Leave out --array"),
        ("slurm --directive=-t30", "Leave out -t"),
        ("slurm --directive=--qos=a\nrm", "is not one whole line"),
        ("slurm --wall-time=4", "too short for a pilot"),
        ("slurm --scratch=/scratch/$USER", "not a plain absolute path"),
        ("htcondor --directive=Output=x", "Leave out Output"),
        ("htcondor --directive=queue", "like '+WantFlocking = true'"),
        ("htcondor --partition=gpu", "--partition means nothing to htcondor"),
    ],
)
def test_flags_that_would_ruin_every_pilot_are_refused(pilots, project, flags, said):
    kind, *words = flags.split(" ")

    done = pilots(*words, kind=kind)

    assert (done.code, said in done.err) == (2, True), done.err
    assert not list(project.iterdir())


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("slurm", ["#SBATCH --gres=gpu:2", "#SBATCH --time=91", "#SBATCH --account=lab"]),
        ("htcondor", ["request_gpus = 2", "request_memory = 1280M", "accounting_group = lab"]),
    ],
)
def test_a_dry_run_shows_the_job_and_does_nothing(pilots, server, project, kind, lines):
    flags = "--gpus=2", "--memory=1GiB", "--wall-time=90m30s", "--account=lab"

    shown = pilots("--dry-run", *flags, kind=kind).out

    assert set(lines) <= set(shown.splitlines())
    assert "bye_secret" not in shown
    assert (server.requests, list(project.iterdir())) == ([], [])


def test_the_script_passes_text_as_text_and_clears_only_what_pilots_left(pilots, project, write):
    agent = write("agent", '#!/bin/sh\nprintf "%s\\n" "$BATCHYARD_ENROLMENT_TOKEN" "$@"\nexit 3')
    agent.chmod(0o755)
    (scratch := project / "a scratch").mkdir()
    note = "--attribute=note=it's $(touch hit) {x}"
    pilots(f"--command={agent}", f"--scratch={scratch}", "--setup=false; echo Ready", note)

    def run():
        return subprocess.run("state/pilot.sh", capture_output=True, text=True).stdout

    [folder] = [line for line in run().splitlines() if line.startswith("--work-dir=")]
    stem = folder.rpartition("/")[2].partition(".")[0]
    for name in (f"{stem}.killed", f"{stem}.living", "results"):
        (scratch / name).mkdir()
    for name in (f"{stem}.killed", "results"):
        os.utime(scratch / name, (0, 0))
    printed = run()

    assert {"Ready", "bye_secret", note} <= set(printed.splitlines())
    assert printed.endswith(" s with status 3.\n")
    assert {path.name for path in scratch.iterdir()} == {f"{stem}.living", "results"}
