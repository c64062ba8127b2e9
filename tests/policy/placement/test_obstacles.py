from dataclasses import replace

import pytest

from scheduler.policy.placement import fitting
from scheduler.policy.placement.facts import Obstacle, StageFacts, Unmet
from scheduler.policy.placement.placing import place, why_not
from scheduler.policy.sizes import Size
from tests.benchmarks.pipeline_baselines import exhaustive
from tests.policy.placement.builders import chain, host, stage, tangled

HOSTS = [host(1, slots=2), host(2), host(3), host(4, slots=2, circle="far")]
ANY = stage()


@pytest.mark.parametrize(
    ("stages", "obstacle", "named"),
    [
        ([ANY, stage(allowed=()), stage(allowed={99}, beside=[0])], Obstacle.NO_HOST, (1, 2)),
        ([ANY, stage(host=99, is_fixed=True)], Obstacle.NO_HOST, (1,)),
        ([stage(allowed={1}), ANY, stage(allowed={4}, beside=[0])], "no_common_host", (0, 2)),
        ([ANY, stage(cpus=3, beside=[0])], Obstacle.TOO_BIG, (1,)),
        ([ANY, StageFacts(1, Size(cpus=1, gpus=1))], Obstacle.TOO_BIG, (1,)),
        ([ANY, stage(cpus=2), stage(beside=[1])], Obstacle.TOO_BIG, (1, 2)),
        ([ANY, *[stage(allowed={2, 3})] * 3], Obstacle.TOO_FEW, (1, 2, 3)),
        ([ANY, stage(allowed={1}), ANY, stage(allowed={4})], Obstacle.UNREACHABLE, (1, 2, 3)),
        ([ANY] * 5, Obstacle.UNREACHABLE, (0, 1, 2, 3, 4)),
    ],
)
def test_it_names_the_obstacle_and_only_the_stages_that_meet_it(stages, obstacle, named):
    assert why_not(chain(stages, HOSTS)) == Unmet(Obstacle(obstacle), named)


def without_the_others(problem, named):
    """They go to a host of their own, and lose their edges."""
    ids = {each.id for each in problem.hosts}
    stages = [
        replace(s, allowed=s.allowed or ids, beside=named.intersection(s.beside))
        if number in named
        else stage(allowed={0})
        for number, s in enumerate(problem.stages)
    ]
    edges = [edge for edge in problem.edges if {edge.source, edge.target} <= named]
    return replace(problem, stages=stages, edges=edges, hosts=[*problem.hosts, host(0, slots=9)])


def test_stages_that_it_names_are_impossible_by_themselves():
    seen = set()
    for seed in range(300):
        if not (unmet := why_not(problem := tangled(seed))):
            continue
        alone = without_the_others(problem, set(unmet.stages))

        assert exhaustive(alone) is None, seed
        if unmet.obstacle is not Obstacle.UNREACHABLE:
            assert exhaustive(replace(alone, edges=[])) is None, seed
        else:
            assert exhaustive(replace(problem, edges=[])), seed
        seen.add(unmet.obstacle)
    assert seen == set(Obstacle) - {Obstacle.TOO_HARD}


def test_with_no_hosts_every_stage_is_named():
    assert place(chain([ANY, ANY], [])) == Unmet(Obstacle.NO_HOST, (0, 1))


def test_one_stage_too_many_is_seen_without_trying_every_order():
    problem = chain([stage(cpus=2)] * 100, [host(number, slots=3) for number in range(99)])

    assert place(problem) == Unmet(Obstacle.TOO_FEW, tuple(range(100)))


def test_sizes_that_add_up_but_do_not_pack_are_too_many():
    stages = [stage(cpus=cpus) for cpus in (3, 3, 2, 1)]
    hosts = [host(1, 4), host(2, 4), host(3)]

    assert why_not(chain(stages, hosts)) == Unmet(Obstacle.TOO_FEW, (0, 1, 2))


def test_search_that_gives_up_does_not_claim_a_proof(monkeypatch):
    monkeypatch.setattr(fitting, "EFFORT", 10_000)
    rates = {(a, b): 1 for a in range(20) for b in range(20) if a // 10 == b // 10}
    problem = chain([ANY] * 11, [host(number) for number in range(20)], 1, rates, usual=0)

    assert why_not(problem).obstacle is Obstacle.TOO_HARD
