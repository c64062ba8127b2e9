"""Where stages go, how they get their slots, and when they move."""

from collections import Counter
from unittest.mock import Mock

import pytest

from batchyard import wire
from batchyard.gauges import Load
from scheduler.batches import why
from scheduler.batches.models import Batch
from scheduler.errors import Refusal
from scheduler.gauges.models import Bandwidth
from scheduler.hosts import enrolling
from scheduler.hosts.models import EnrolmentToken, Host
from scheduler.pilots import demand
from scheduler.pipelines import regulating
from scheduler.policy.placement import placing
from scheduler.policy.placement.facts import Obstacle, Unmet
from scheduler.reasons import in_words
from scheduler.regulation import passes
from tests import factories
from tests.pipelines.rigs import Rig, history, hosts_of, lines, make_pipeline, printed, state

PAIR = [("read", "record")]


@pytest.fixture
def rig(site):
    return Rig(items=10**9)


def waits_for(batch):
    return in_words(why.explain(Batch.objects.get(pk=batch.pk)).reason)


def test_stages_go_where_their_needs_pins_and_neighbours_say(rig, submitter):
    rig.add("plain", "camera", cpus=4).add("gpu", cpus=4, attributes={"kind": "gpu"})
    needs = {"require": 'host.kind == "gpu"', "cpus": 2}

    batch = make_pipeline(submitter, read={"host": "camera"}, work=needs, record={"beside": "work"})
    rig.start(batch)

    assert hosts_of(batch) == {"read": "camera", "work": "gpu", "record": "gpu"}
    assert rig.workers["work"].assignment.cpus == 2
    assert rig.workers["record"].orders.supplies[0].source is None


def test_heavy_edge_avoids_a_slow_link(rig, submitter):
    rig.add("a", "slow", "fast")
    Bandwidth.objects.filter(receiver__name="slow").update(rate=1000)

    batch = make_pipeline(submitter, PAIR, read={"host": "a", "items": 10**6, "work": "1ms"})
    rig.regulate()

    assert hosts_of(batch)["record"] == "fast"
    assert state(batch).prediction.rate == pytest.approx(100)


def test_first_placement_waits_for_the_hosts_to_measure_their_links(rig, submitter):
    rig.add("a", "b", "c")
    Bandwidth.objects.update(rate=None, is_awaited=True)
    batch = make_pipeline(submitter)

    rig.regulate()
    assert state(batch).phase == "placing"
    rig.wait(7)
    rig.regulate()
    assert state(batch).phase == "gathering"


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ({"work": {"host": "aa"}}, "“work” is pinned to “aa”, but no host has that name"),
        ({"work": {"cpus": 3}}, "No host can run the stage “work”.*3 CPUs"),
        ({"work": {"host": "old"}}, "“work” is pinned to old, .* too old"),
        ({"work": {"host": "a", "gpus": 1}}, "“work” is pinned to a, which cannot run it"),
        ({"work": {"require": "host.cpus > 9"}}, "“work”.*host.cpus > 9"),
        (
            {"read": {"host": "a"}, "work": {"require": 'host.name == "b"', "beside": "read"}},
            "share.*read, work",
        ),
        ({"read": {"host": "a"}, "work": {"host": "alone"}}, "cannot pass items.*work"),
    ],
)
def test_constraints_that_no_hosts_can_meet_are_refused_by_name(rig, submitter, own, said):
    rig.add("a", "b", cpus=2).add("alone", peer=False).add("old", keeps=[], cpus=8)

    with pytest.raises(Refusal, match=said):
        make_pipeline(submitter, **own)

    assert not Batch.objects.exists()


def test_whole_pipeline_runs_on_one_host_that_has_no_peers(rig, submitter):
    rig.items = 3
    rig.add("laptop", cpus=3, peer=False)
    batch = make_pipeline(submitter)

    rig.finish(batch)

    assert printed(batch) == lines(3)


def test_old_agents_and_pilots_are_offered_no_stage(rig, submitter, host):
    batch = make_pipeline(submitter)
    rig.regulate()
    assert "No host that can run a stage is online" in waits_for(batch)

    rig.add("a", cpus=3)
    rig.regulate()

    assert host.sync(free_cpus=8, free_memory_bytes=10**9, ahead=8).work == []
    token = EnrolmentToken.matching(enrolling.issue_token("home")).get()
    assert demand.of(token, rig.hosts["a"].machine, None).jobs == 0
    assert len(rig.hosts["a"].call().work) == 3


def test_regulator_gives_a_pipeline_no_deadline_and_no_forecast(rig, submitter):
    rig.add("a", cpus=3)
    batch = make_pipeline(submitter)
    passes.run(rig.now)
    rig.start(batch)

    rig.wait(30 * 86400)
    passes.run(rig.now)

    batch = Batch.objects.get(pk=batch.pk)
    assert (batch.deadline, batch.eta, batch.schedule.deadline) == (None, None, None)
    assert rig.hosts["a"].call(ahead=5).work == []
    assert not any("deadline" in line for line in history(batch))


class TestOnBusyHosts:
    @pytest.fixture
    def batch(self, rig, submitter, outsider):
        """One stage has its slot, and the other's host is busy with short jobs."""
        rig.add("idle", "busy")
        factories.make_batch(outsider, array="1-100", require='host.name == "busy"', runtime="1s")
        rig.hosts["busy"].call()
        batch = make_pipeline(submitter, PAIR, read={"host": "idle"})
        rig.regulate()
        rig.hosts["idle"].turn()
        return batch

    def test_stage_is_not_queued_and_gets_the_next_slot(self, rig, batch):
        busy = rig.hosts["busy"]
        [job] = busy.held.values()

        assert busy.call(ahead=4).work == []
        assert "slots on their hosts (record: busy)" in waits_for(batch)
        busy.reports.append(busy.report(job))
        assert [each.job for each in busy.call().work] == ["record"]

    def test_stage_goes_to_a_slot_that_comes_free_elsewhere(self, rig, batch):
        rig.add("new").start(batch)

        assert hosts_of(batch)["record"] == "new"

    def test_slots_are_given_back_and_then_held_for_longer(self, rig, batch):
        rig.wait(121)
        rig.step(2)
        assert not rig.workers
        assert "tries again at" in waits_for(batch)

        rig.wait(61)
        rig.step()
        rig.wait(121)
        rig.step(2)
        assert list(rig.workers) == ["read"]


def test_stage_waits_its_turn_by_the_shares(rig, submitter, outsider):
    rig.add("a", cpus=2)
    type(submitter.ledger).objects.filter(submitter=submitter).update(clock=10**6)
    factories.make_batch(outsider, array="1-100")
    make_pipeline(submitter, PAIR)
    rig.regulate()

    assert [each.part for each in rig.hosts["a"].call().work] == [None, None]


def test_host_that_never_takes_its_stage_is_passed_over(rig, submitter):
    rig.add("a", "b", cpus=2, peer=False)
    batch = make_pipeline(submitter, PAIR)
    rig.regulate()
    [first] = set(hosts_of(batch).values())

    rig.wait(121)
    rig.regulate()

    assert set(hosts_of(batch).values()) == {"a", "b"} - {first}


def test_pipelines_that_need_the_same_slots_take_turns(rig, submitter, outsider):
    rig.items = 3
    rig.add("a", "b", "c", "d")
    first, second = make_pipeline(submitter), make_pipeline(outsider)

    rig.step()

    assert Counter(w.assignment.batch for w in rig.workers.values()) == {first.pk: 3}
    assert waits_for(second) == "Other pipelines have the slots that it needs."
    rig.finish(second)
    assert printed(first) == printed(second) == lines(3)


def test_stage_is_tried_elsewhere_after_its_host_could_not_run_it(rig, submitter):
    rig.add("a", "b", "c")
    batch = make_pipeline(submitter, PAIR)
    rig.regulate()
    broken = rig.hosts[hosts_of(batch)["record"]]
    broken.call()
    rig.workers["record"].report(outcome=wire.Outcome.HOST_ERROR, exit_code=None)

    assert broken.call().work == []
    rig.start(batch)

    assert hosts_of(batch)["record"] != broken.row.name


def test_pair_whose_edge_keeps_breaking_is_avoided(rig, submitter):
    rig.add("a", "b", "c")
    batch = make_pipeline(submitter, PAIR, read={"host": "a"})
    seen = []

    for _ in range(4):
        rig.start(batch)
        seen.append(hosts_of(batch)["record"])
        rig.workers["record"].cut_off = [0]

    assert seen[0] == seen[1] == seen[2] != seen[3]


def test_search_that_gave_up_is_not_repeated_in_every_pass(rig, submitter, monkeypatch):
    rig.add("a", cpus=2)
    batch = make_pipeline(submitter, PAIR)
    with monkeypatch.context() as patch:
        patch.setattr(placing, "place", place := Mock(return_value=Unmet(Obstacle.TOO_HARD, (0,))))
        rig.wait(61 - rig.now.second)
        rig.regulate()
        place.reset_mock()
        rig.step(2)
        assert not place.called

    rig.wait(60)
    rig.start(batch)


def test_big_pool_is_seldom_read_and_yet_at_once_after_a_fault(rig, submitter, monkeypatch):
    rig.add("a", "b", "c")
    batch = make_pipeline(submitter, PAIR)
    rig.start(batch)
    monkeypatch.setattr(regulating, "HOSTS_A_SECOND", 1 / 16)  # As with 12,000 hosts.
    rig.wait(49 - rig.now.timestamp() % 48 + 48)
    rig.regulate()
    reviewed = state(batch).prediction.at

    rig.wait(10)
    rig.regulate()
    assert state(batch).prediction.at == reviewed

    rig.workers["record"].crash()
    rig.start(batch)
    assert state(batch).run == 2


class TestMoving:
    @pytest.fixture
    def batch(self, rig, submitter):
        """Its last stage turns out to be heavy, and has half a core."""
        rig.work["record"] = 0.05
        rig.add("a").add("loaded", load=Load(0.5))
        batch = make_pipeline(submitter, PAIR, read={"host": "a"})
        rig.start(batch)
        rig.step(2)
        return batch

    def review(self, rig, seconds):
        rig.wait(seconds)
        rig.regulate()

    def test_measurements_replace_the_estimates(self, rig, batch):
        self.review(rig, 4)

        prediction = state(batch).prediction
        assert (prediction.first_rate, prediction.rate) == (None, pytest.approx(10))
        assert (prediction.bottleneck.stage, prediction.bottleneck.limit) == (1, "host")

    def test_it_moves_to_a_clearly_better_host_and_loses_nothing(self, rig, batch):
        rig.add("free")

        self.review(rig, 11)
        rig.items = 10
        rig.finish(batch)

        assert hosts_of(batch)["record"] == "free"
        assert "It moved to hosts on which it should be 2.0 times as fast." in history(batch)
        assert printed(batch) == lines(10)

    def test_it_lets_soundings_end_before_it_moves(self, rig, batch):
        rig.add("free")
        Bandwidth.objects.update(is_awaited=True, asked_at=rig.now)

        self.review(rig, 11)
        assert hosts_of(batch)["record"] == "loaded"
        self.review(rig, 10)

        assert hosts_of(batch)["record"] == "free"

    def test_it_stays_for_a_small_gain(self, rig, batch):
        rig.add("freer", load=Load(0.6))

        self.review(rig, 11)

        assert (state(batch).phase, hosts_of(batch)["record"]) == ("flowing", "loaded")

    def test_it_moves_only_after_a_save_if_much_is_unsaved(self, rig, batch):
        rig.add("freer", load=Load(0.7))
        self.review(rig, 500)
        assert hosts_of(batch)["record"] == "loaded"

        rig.save(batch)
        self.review(rig, 4)

        assert hosts_of(batch)["record"] == "freer"

    def test_it_leaves_a_host_that_is_drained(self, rig, batch):
        Host.objects.filter(name="loaded").update(standing="drained")
        self.review(rig, 4)
        assert state(batch).phase == "flowing"

        rig.add("other", load=Load(0.1))
        self.review(rig, 4)

        assert hosts_of(batch)["record"] == "other"
        assert "It moved off hosts that no longer take its stages: loaded." in history(batch)
