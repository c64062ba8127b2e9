"""Each way for a batch to get its jobs later, with the other things that a batch can have."""

import json

import pytest

from batchyard.blueprints import Kind
from scheduler.admission import ending
from scheduler.batches import again, control, deleting
from scheduler.files.intake import Intake
from scheduler.models import Batch
from scheduler.rounds import adding, closing
from scheduler.submitters.models import Fate
from tests.boinc.running import Computer, make_plain_app
from tests.datasets.making import make_dataset
from tests.factories import FakeHost, make_app, make_batch, settle

WAYS = {
    "after": {"after": "last"},
    "from": {"from": "last"},
    "gather": {"gather": "last"},
    "map": {"open": True},
    "own needs": {"open": True},
    "round after": {"open": True, "after": "last"},
}
ROUNDS = {"map": {"items": [1]}, "own needs": {"needs": {"cpus": 2}}}


def start(way, submitter, **keys):
    """A batch with one job that waits, and no more to come."""
    make_batch(submitter, outputs="first.txt")
    FakeHost("first").run_all(lambda job: {"outputs": {"first.txt": b"1"}})
    batch = make_batch(submitter, **WAYS[way], **keys)
    if batch.in_rounds:
        with Intake(submitter) as intake:
            adding.add(batch, intake, ROUNDS.get(way, {}))
        closing.close(batch, actor=submitter)
    settle(batch)
    return batch


@pytest.mark.parametrize("way", ["from", "gather", "own needs", "round after"])
def test_a_dataset_an_environment_and_warm_workers_last_a_batchs_life(way, submitter, admin, api):
    make_dataset(submitter)
    batch = start(way, submitter, datasets="db", env=("requirements.txt", b"numpy\n"), warm=True)
    host = FakeHost(keeps=["dataset", *Kind], cache_bytes=10**6)

    assert FakeHost("bare").take() == Computer().take() == []
    tries = host.run_all(lambda job: {"exit_code": 1})
    control.retry(batch, actor=submitter, memory_bytes=10**9)
    [last] = host.run_all()

    given = {(job.datasets[0].name, job.environment, job.warm) for job in [*tries, last]}
    assert (given, last.memory_bytes) == ({("db", batch.environment_id, True)}, 10**9)
    record = json.loads(api.get(f"/api/v1/batches/{batch.pk}/provenance.json").getvalue())
    assert [job["state"] for job in record["jobs"]] == ["succeeded"]

    ending.deactivate([submitter], Fate.HAND_OVER, admin, actor=admin)
    batch = Batch.objects.get(pk=batch.pk)
    repeated = make_batch(admin, **again.submission(batch, admin))
    deleting.delete(batch)
    settle(repeated)

    kept = ("environment_id", "warm", "follows", "in_rounds", "wants")
    assert [getattr(repeated, name) for name in kept] == [getattr(batch, name) for name in kept]
    assert len(host.run_all()) == (0 if batch.in_rounds else 1)


@pytest.mark.parametrize("way", ["from", "map"])
def test_a_quorum_takes_two_hosts(way, submitter, tmp_path):
    make_app(tmp_path, 'name = "twice"\ncommand = ["true"]\nquorum = 2')
    batch = start(way, submitter, app="twice")

    ran = [len(FakeHost(name).run_all()) for name in ("one", "two", "three")]

    settle(batch)
    assert (ran, batch.has_succeeded) == ([1, 1, 0], True)


@pytest.mark.parametrize("way", ["after", "map"])
def test_a_boinc_client_gets_the_job(way, submitter, tmp_path):
    make_plain_app(tmp_path)
    start(way, submitter, app="plain", warm=True)

    assert len(Computer().take()) == 1
