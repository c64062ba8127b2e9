"""The short run of CI. ``python -m tests.faults`` is the long one."""

from collections import Counter
from itertools import product

from tests.faults import plan
from tests.faults.run import run


def test_one_fault_of_each_kind_loses_nothing(tmp_path):
    outcome = run(tmp_path, plan.deal(len(plan.KINDS), seed=1), seed=1)

    assert outcome.findings == []
    assert {kind for kind, _ in outcome.tally} == set(plan.KINDS)
    assert {phase for _, phase in outcome.tally} == set(plan.PHASES)


def test_the_run_catches_a_server_that_forgets_idempotency_keys(tmp_path):
    lost_reply = plan.Fault("drop", "preparation", luck=1)

    outcome = run(tmp_path, [lost_reply], seed=1, embedded=True, bug="forget-keys")

    assert any("exists, but nobody was told of it" in line for line in outcome.findings)


def test_200_faults_are_each_kind_in_each_phase_four_times():
    dealt = Counter((fault.kind, fault.phase) for fault in plan.deal(200, seed=1))

    assert dealt == dict.fromkeys(product(plan.KINDS, plan.PHASES), 4)
