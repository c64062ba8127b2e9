"""A step whose earlier batch does not succeed."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from scheduler.batches import control, sharing
from scheduler.batches.waiting import Explainer
from scheduler.errors import Conflict
from scheduler.reasons import in_words
from scheduler.rounds import closing
from scheduler.steps import feeding
from tests.batches.helpers import counts, file_names
from tests.factories import make_batch, settle
from tests.steps.helpers import leaving, make_step, standing


@pytest.fixture
def chain(submitter, host):
    """Three steps, run as far as they get when job 2 of the first fails."""
    first = make_batch(submitter, array="1-3", outputs="out.txt")
    second = make_step(submitter, "from", first, outputs="next.txt")
    third = make_step(submitter, "gather", second)
    host.run_all(leaving(failing=["2"]))
    settle()
    assert standing(third) == ("step_waits", False)  # The second has jobs to run.
    host.run_all(leaving("next.txt"))
    settle()
    return first, second, third


def test_the_chain_says_why_it_stands_and_goes_on_after_a_retry(chain, submitter, host):
    first, second, third = chain
    assert standing(second) == ("step_earlier_failed", True)
    assert standing(third) == ("step_chain_stalled", True)
    assert f"1 job of batch {first.pk} failed" in in_words(Explainer().reason(third))
    assert submitter.notices.filter(code="step_stalled").count() == 1

    control.retry(first, actor=submitter)
    assert standing(third) == ("step_waits", False)  # At once, so that a script can wait again.
    for name in ("out.txt", "next.txt"):
        host.run_all(leaving(name))
        settle()

    assert [file_names(job) for job in host.take()] == [[f"{n}/next.txt" for n in "123"]]


@pytest.mark.parametrize("place", [1, 2])
def test_either_step_can_go_on_with_what_succeeded(chain, submitter, host, place):
    feeding.proceed(chain[place], actor=submitter)
    feeding.proceed(chain[place], actor=submitter)  # A double click.
    settle()

    assert [file_names(job) for job in host.take()] == [["1/next.txt", "3/next.txt"]]


def test_there_is_no_going_on_too_soon_or_with_nothing(submitter):
    first = make_batch(submitter)
    gather, after = (make_step(submitter, kind, first) for kind in ("gather", "after"))
    with pytest.raises(Conflict, match="No earlier batch is holding"):
        feeding.proceed(after, actor=submitter)

    control.cancel(first, actor=submitter)

    assert standing(gather) == standing(after) == ("step_earlier_cancelled", True)
    with pytest.raises(Conflict, match="no result"):
        feeding.proceed(gather, actor=submitter)
    feeding.proceed(after, actor=submitter)
    settle(after)
    assert not after.awaits


def test_a_pause_by_hand_is_waited_out_and_a_trial_needs_its_decision(submitter, host):
    first = make_batch(submitter, array="1-3", trial=1)
    second = make_step(submitter, "from", first)
    control.pause(first, actor=submitter)
    assert standing(second) == ("step_earlier_paused", False)
    control.resume(first, actor=submitter)

    for _step in (first, second):
        host.run_all()
        settle()

    assert standing(second) == ("step_earlier_undecided", True)
    assert counts(second) == {"succeeded": 1}


def test_an_open_batch_that_was_abandoned_has_not_succeeded_until_it_is_closed(submitter):
    first = make_batch(submitter, open=True)
    second = make_step(submitter, "after", first)
    closing.close_abandoned(timezone.now() + timedelta(days=1))
    settle()
    assert standing(second) == ("step_earlier_abandoned", True)

    closing.close(first, actor=submitter)
    settle(second)

    assert not second.awaits


def test_unsharing_stops_further_results_until_it_is_shared_again(submitter, outsider, host):
    group = Group.objects.create(name="lab")
    group.user_set.add(submitter, outsider)
    first = make_batch(submitter, array="1-2", outputs="o")
    sharing.share(first, group, full=False, actor=submitter)
    second = make_step(outsider, "from", first)
    one, two = host.take(2)
    host.finish(one, {"o": b"1"})
    settle()

    sharing.unshare(first, group, actor=submitter)
    host.finish(two, {"o": b"secret"})
    settle()

    assert [job.job for job in host.run_all()] == ["1"]
    assert standing(second) == ("step_earlier_unshared", True)
    assert outsider.notices.filter(code="step_stalled").count() == 1
    sharing.share(first, group, full=False, actor=submitter)
    settle()
    assert [job.job for job in host.run_all()] == ["2"]
