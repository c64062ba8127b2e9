"""Deleting a batch that others follow."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from scheduler.admission import ending
from scheduler.batches import deleting, retention, sharing
from scheduler.batches.models import Batch
from scheduler.dispatch import transfers
from scheduler.files import storage
from scheduler.site import invariants
from scheduler.site.models import SiteSettings
from scheduler.steps.models import Loan
from scheduler.submitters import usage
from scheduler.submitters.models import Fate
from tests.batches.helpers import file_names, used
from tests.factories import make_batch, settle
from tests.steps.helpers import BIG, inputs, make_step, standing

RESULTS = {"1": b"needed no more", "2": b"small", "3": BIG, "4": BIG}


@pytest.fixture
def first(submitter, outsider, host):
    group = Group.objects.create(name="lab")
    group.user_set.add(submitter, outsider)
    first = make_batch(submitter, array="1-4", outputs="o")
    sharing.share(first, group, full=False, actor=submitter)
    host.run_all(lambda job: {"outputs": {"o": RESULTS[job.job]}})
    return first


def test_a_step_keeps_just_the_files_that_it_still_needs(first, submitter, host):
    second = make_step(submitter, "from", first)
    host.finish(host.take()[0])
    before, promised = used(submitter), usage.itemise(submitter)[0].frees_bytes

    deleting.delete(first)
    assert invariants.violations() == []
    settle()
    storage.collect_garbage(timezone.now() + timedelta(days=1))

    assert used(submitter) == len(b"small" + BIG) == before - promised
    assert second.events.latest("pk").reason["kept_bytes"] == used(submitter)
    reply = host.sync(ahead=3)
    assert inputs(reply)["2"] == {"o": b"small"}
    big = reply.work[-1]
    assert b"".join(transfers.input_of(host.row, big.attempt, big.files[0].sha256).chunks()) == BIG


def by_expiry(first, admin):
    SiteSettings.load()
    SiteSettings.objects.update(retention_days=1)
    for days in (2, 4):
        retention.enforce(timezone.now() + timedelta(days=days))


def at_the_accounts_end(first, admin):
    ending.deactivate([first.submitter], Fate.DELETE, actor=admin)


@pytest.mark.parametrize("delete", [by_expiry, at_the_accounts_end])
def test_the_charge_moves_to_the_owner_of_the_step(first, outsider, admin, host, delete):
    make_step(outsider, "gather", first)
    assert used(outsider) == 0

    delete(first, admin)
    settle()

    assert not Batch.objects.filter(pk=first.pk).exists()
    assert (used(first.submitter), used(outsider)) == (0, sum(map(len, {*RESULTS.values()})))
    assert inputs(host.sync(ahead=1))["1"]["2/o"] == b"small"


def test_deleting_does_not_overtake_results_that_a_step_has_yet_to_take(first, submitter, host):
    make_batch(submitter, gather=first.pk)

    deleting.delete(first)
    deleting.purge(first)

    assert [file_names(job) for job in host.take()] == [[f"{name}/o" for name in RESULTS]]


def test_a_step_that_is_left_waiting_says_so_and_its_owner_is_told(submitter):
    first = make_batch(submitter)
    second = make_step(submitter, "after", first)

    deleting.delete(first)
    assert standing(second) == ("step_earlier_deleted", True)
    settle()

    assert standing(second) == ("step_earlier_deleted", True)
    assert submitter.notices.get(code="step_stalled").values["reason"]["batch"] == first.pk


@pytest.mark.parametrize("order", [1, -1])
def test_a_whole_chain_can_be_deleted_in_either_order(first, submitter, order):
    for batch in [first, make_step(submitter, "from", first)][::order]:
        deleting.delete(batch)
        settle()

    assert (Batch.objects.count(), used(submitter)) == (0, 0)


@pytest.mark.breaks_invariants
def test_verify_notices_an_input_that_was_lost(first, submitter):
    make_step(submitter, "from", first)

    Loan.objects.filter(job__name="2").delete()

    [fault] = invariants.violations()
    assert "1 inputs of jobs that may yet run" in fault
