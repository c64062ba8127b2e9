"""When an agent reports a quick job that ends while its fellows still run."""

import pytest

from batchyard import wire
from batchyard.agent import board
from batchyard.agent.attempt import Attempt, Task


@pytest.mark.parametrize(
    ("slots", "exit_codes", "waits"),
    [(3, [0], True), (3, [0, 0], False), (3, [1], False), (2, [0], False)],
    ids=["no more work", "the last", "a failure", "perhaps more work"],
)
def test_only_a_success_waits_and_only_if_no_slot_would_be_filled(
    slots, exit_codes, waits, tmp_path, monkeypatch
):
    monkeypatch.setattr(board.time, "monotonic", lambda: 100.0)
    agent = board.Board(wire.Machine("lab", "linux", slots, 10**9))
    agent.fill(request := wire.SyncRequest(wire.VERSION, "1"))
    work = [wire.Assignment(name, 1, name, ["true"], [], [], 1, 0, 1, 1) for name in "ab"]
    tasks = [Task(Attempt(each.attempt, tmp_path), each, {}, 100.0) for each in work]
    agent.settle(request, wire.SyncReply(work=work, ask_again_seconds=5), tasks)
    running = [agent.take(), agent.take()]

    for task, code in zip(running, exit_codes, strict=False):
        agent.ran(task, wire.Report(task.attempt.id, wire.Outcome.EXITED, exit_code=code))

    assert agent._sync_at == (100.05 if waits else 100.0)
