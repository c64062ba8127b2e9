import pytest

from scheduler.policy import deadlines
from scheduler.policy.deadlines import Extension
from scheduler.policy.facts import HostFacts, Outlook
from scheduler.policy.rules import Rules
from tests.policy.builders import attempt, batch, pool

RULES, HOSTS = Rules(), pool(*[1] * 10)


def test_few_jobs_need_only_the_fastest_hosts():
    assert deadlines.seconds_needed(batch(jobs=1), 9, pool(10, 0.5, 0.5)) == pytest.approx(20)


def test_batch_deadline_is_never_under_the_minimum():
    assert deadlines.batch_deadline(batch(seconds=1), 2, HOSTS, RULES, now=0) == (600, None)


@pytest.mark.parametrize(
    ("deadline", "reason"), [(-1, Extension.PASSED), (50, Extension.TOO_FEW_HOSTS), (1100, None)]
)
def test_batch_deadline_is_extended_with_a_reason(deadline, reason):
    new, why = deadlines.batch_deadline(batch(deadline=deadline), 1000, HOSTS, RULES, now=0)

    assert (new > deadline, why) == (reason is not None, reason)


@pytest.mark.parametrize(("fixed", "deadline"), [(True, 10**6), (False, 1250)])
def test_deadline_set_by_hand_is_not_brought_forward(fixed, deadline):
    loose = batch(deadline=10**6, deadline_is_fixed=fixed)

    assert deadlines.batch_deadline(loose, 1000, HOSTS, RULES, now=0) == (deadline, None)


@pytest.mark.parametrize(
    ("speed", "resend", "deadline"), [(4, False, 7000), (4, True, 1000), (0.1, False, 25_000)]
)
def test_job_deadline_leaves_time_for_resends_if_the_host_can_manage(speed, resend, deadline):
    jobs, host = batch(seconds=2000, deadline=10_000), HostFacts(1, 1, speed)

    due = deadlines.job_deadline(jobs, host, Outlook(pace_90=2), RULES, 0, resend=resend)

    assert due == deadline


@pytest.mark.parametrize(
    ("progress", "deadline"), [(None, None), (0.95, None), (0.5, 2025), (0.01, 4000)]
)
def test_progress_extends_a_deadline_up_to_a_cap(progress, deadline):
    live = attempt(deadline=1000, progress=progress)

    assert deadlines.after_progress(live, 1000, RULES, now=900) == deadline
