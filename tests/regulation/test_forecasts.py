import pytest
from django.utils import timezone

from scheduler.batches import control, jobs, submitting, why
from scheduler.batches.models import Batch
from scheduler.files.intake import Intake
from scheduler.reasons import in_words
from scheduler.regulation import forecasting
from scheduler.regulation.models import Regulation, Schedule
from tests.batches.helpers import queries_of
from tests.factories import make_batch, make_submitter


def fresh(batch):
    return Batch.objects.get(pk=batch.pk)


def seconds_to(moment):
    return (moment - timezone.now()).total_seconds()


def preview(submitter, **keys):
    with Intake(submitter) as intake:
        return submitting.preview(intake, {"command": ["true"]} | keys).forecast


def test_the_forecast_comes_from_results_and_holds_the_truth(lab, submitter):
    host = lab.add_host()
    batch = make_batch(submitter, array="1-100", runtime="1s")

    lab.run(host, 4)

    finish = forecasting.of(fresh(batch))
    assert seconds_to(finish.soonest) < 96 * 60 < seconds_to(finish.latest)
    assert seconds_to(finish.likely) == pytest.approx(96 * 60, rel=0.1)
    assert (finish.basis, finish.likely) == ("results", fresh(batch).eta)


def test_a_guess_is_not_said_to_come_from_results_that_arrived_after_it(lab, submitter):
    host = lab.add_host()
    batch = make_batch(submitter, array="1-100")
    lab.regulate()
    guess = forecasting.of(fresh(batch))

    [work] = host.sync(free_cpus=1).work
    host.finish(work, elapsed_seconds=1)

    assert (forecasting.of(fresh(batch)), guess.basis) == (guess, "assumed")
    lab.regulate()
    assert forecasting.of(fresh(batch)).basis == "results"


def test_a_forecast_before_submitting_allows_for_the_others_and_stores_nothing(
    lab, submitter, outsider
):
    lab.add_host(cpus=2)
    alone = preview(submitter, array="1-1000", runtime="1m")
    make_batch(outsider, array="1-100000", runtime="1m")
    sharing = preview(submitter, array="1-1000", runtime="1m")

    assert seconds_to(alone.likely) == pytest.approx(500 * 60, rel=0.1)
    assert seconds_to(sharing.likely) == pytest.approx(1000 * 60, rel=0.1)
    assert (alone.basis, Schedule.objects.count()) == ("runtime", 0)


def test_with_no_estimate_the_last_such_batch_is_the_guide(lab, submitter):
    host = lab.add_host()
    assert preview(submitter).basis == "assumed"
    make_batch(submitter)
    lab.run(host, 1, lambda work: 30)

    again = preview(submitter, array="1-100")

    assert (again.basis, seconds_to(again.likely)) == ("similar", pytest.approx(3000, rel=0.1))


def test_there_is_no_forecast_for_what_cannot_get_on(lab, submitter):
    lab.add_host()
    wide, paused = make_batch(submitter, cpus=64), make_batch(submitter)
    control.pause(paused, actor=submitter)

    lab.regulate()

    assert [forecasting.of(fresh(batch)) for batch in (wide, paused)] == [None, None]
    assert preview(submitter, cpus=64) is None


def test_an_endless_batch_still_has_dates(lab, submitter):
    host = lab.add_host()
    batch = make_batch(submitter, array="1-100000000", runtime="365d")

    lab.regulate()

    assert fresh(batch).eta.year >= 8999
    assert len(lab.ask(host)) == 1


def test_a_finished_batch_teaches_how_far_off_its_forecast_was(lab, submitter):
    host = lab.add_host()
    make_batch(submitter, array="1-8")

    lab.run(host, 2, lambda work: 60)
    lab.run(host, 6, lambda work: 120)

    assert Regulation.load().misses == [pytest.approx(2, rel=0.2)]
    assert not Schedule.objects.exists()


def test_why_names_who_is_ahead_and_nothing_of_their_batches(lab, submitter, outsider):
    host = lab.add_host()
    lab.add_host(allow_scripts=False)
    mine = make_batch(submitter, array="1-1000")
    make_batch(outsider, array="1-70", name="secret")
    control.pause(outsider.batches.get(), actor=outsider)
    lab.run(host, 2)
    control.resume(outsider.batches.get(), actor=outsider)
    lab.regulate()

    answer = why.explain(fresh(mine), jobs.at(fresh(mine), 900))

    assert "go first: outsider." in in_words(answer.reason)
    assert answer.ahead == [why.Ahead("outsider", 1, 70)]
    assert answer.hosts == {"fit": 1, "scripts": 1}
    assert in_words(answer.job_reason) == "898 jobs of this batch go before it."
    assert "secret" not in repr(answer)


def test_a_batch_that_is_being_served_says_with_whom_it_shares(lab, submitter, outsider):
    host = lab.add_host(cpus=3)
    batches = [make_batch(user, array="1-1000") for user in (submitter, outsider)]
    lab.ask(host)

    lab.regulate()

    assert [why.explain(fresh(batch)).reason for batch in batches] == [
        {"code": "sharing", "submitters": "outsider"},
        {"code": "sharing", "submitters": "submitter"},
    ]


def test_why_points_to_ones_own_batch_that_goes_first(lab, submitter):
    lab.add_host()
    later = make_batch(submitter, array="1-100")
    first = make_batch(submitter, array="1-100", priority=1, name="urgent")

    lab.regulate()

    assert f"batch {first.pk}, “urgent”, goes first" in in_words(why.explain(fresh(later)).reason)


def test_a_pass_costs_the_same_queries_however_much_there_is(lab, submitter):
    def cost():
        make_batch(submitter, array="1-100")  # A batch's first plan is inserted, and not updated.
        host = lab.add_host()
        host.finish(host.take(3)[0])
        return len(queries_of(lab.regulate))

    cost()
    few = cost()
    for number in range(10):
        make_batch(make_submitter(f"lab-{number}"), array="1-100")
        lab.add_host().take()

    assert cost() == few


def test_a_forecast_waits_for_the_long_jobs_that_fill_the_pool(lab, submitter, outsider):
    make_batch(outsider, array="1-2", runtime="1h")
    lab.ask(lab.add_host(cpus=2))
    lab.wait(600)

    before = preview(submitter, runtime="1s")
    batch = make_batch(submitter, runtime="1s")
    lab.regulate()

    for finish in (before, forecasting.of(fresh(batch))):
        assert seconds_to(finish.likely) == pytest.approx(3000, rel=0.1)


def test_a_runtime_is_cut_by_as_much_as_the_last_one_was_too_long(lab, submitter):
    make_batch(submitter, runtime="1h")
    lab.run(lab.add_host(), 1, lambda work: 30)

    assert make_batch(submitter, runtime="2h").expected_seconds == pytest.approx(60)


def test_why_puts_a_small_batch_first_when_dispatch_does(lab, submitter, outsider):
    host = lab.add_host(cpus=16)
    make_batch(submitter, array="1-3")
    lab.run(host, 3, lambda work: 600)
    big = make_batch(outsider, array="1-1000")
    small = make_batch(submitter)
    lab.regulate()

    assert why.explain(fresh(small)).ahead == []
    assert why.explain(fresh(big)).ahead == [why.Ahead("submitter", 1, 1)]
    assert host.sync(free_cpus=1).work[0].batch == small.pk
