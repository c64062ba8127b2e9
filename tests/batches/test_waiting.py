from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.batches import control
from scheduler.batches.waiting import Explainer
from scheduler.batches.why import explain
from scheduler.reasons import in_words
from scheduler.regulation import passes
from tests.batches.helpers import preview, set_quota
from tests.factories import FakeHost, make_app, make_batch


def why(batch):
    batch.refresh_from_db()
    return in_words(Explainer().reason(batch))


@pytest.mark.parametrize(
    ("machine", "keys", "words"),
    [
        ({"pool": "campus"}, {}, "within this batch's reach (home)"),
        ({"allow_scripts": False}, {}, "--allow-scripts"),
        ({}, {"app": "arm-only"}, "a platform that the app supports (arm)"),
        ({"cpus": 4}, {"cpus": 6}, "needs 6 CPUs, and the largest suitable host has 4"),
        ({}, {"memory": "20GB"}, "needs 20 GB of memory, and the largest suitable host has 16 GB"),
    ],
)
def test_a_batch_that_no_host_fits_names_the_need_and_blocks_no_other(
    tmp_path, submitter, machine, keys, words
):
    make_app(tmp_path / "a", 'name = "arm-only"\nplatforms.arm.command = "a"')
    make_app(tmp_path / "b", 'name = "anywhere"\ncommand = "a"\nreach = "foreign"')
    host = FakeHost(**machine)
    FakeHost(pool="foreign", cpus=999, memory_bytes=10**13)  # Out of reach, so not the largest.
    stuck, other = make_batch(submitter, **keys), make_batch(submitter, app="anywhere")

    assert words in why(stuck)
    assert preview(submitter, **keys).warnings == [why(stuck)]
    assert [work.batch for work in host.take(5)] == [other.pk]


def test_silent_and_revoked_hosts_are_not_online(submitter):
    FakeHost().sync(now=timezone.now() - timedelta(hours=1))
    FakeHost().row.revoke()

    assert why(make_batch(submitter)).startswith("No host is online")


def test_a_batch_waits_its_turn_only_until_a_job_runs(submitter, host):
    batch = make_batch(submitter, array="1-2")
    before = why(batch)

    host.take()

    assert before.startswith("Nobody is ahead.")
    assert why(batch) == ""


def test_a_paused_batch_says_so(submitter):
    batch = make_batch(submitter)
    control.pause(batch, actor=submitter)

    assert "Resume it" in why(batch)


def test_a_full_quota_is_named_with_its_figures(submitter, host):
    batch = make_batch(submitter, files=[("a", b"x" * 2000)])
    set_quota(submitter, 1000)

    assert "quota is full (2 kB of 1 kB)" in why(batch)


def test_a_teammate_learns_nothing_of_the_owners_quota_or_other_batches(submitter, outsider, host):
    make_batch(submitter, name="secret", files=[("a", b"123")])
    batch = make_batch(submitter)
    passes.run(timezone.now())

    answer = explain(batch, reader=outsider)
    assert (answer.reason, answer.own_batches_ahead) == ({"code": "owners_batch_ahead"}, [])
    assert explain(batch, reader=submitter).reason["name"] == "secret"

    set_quota(submitter, 1)
    assert explain(batch, reader=outsider).reason == {"code": "owners_quota_full"}
