from batchyard.agent.pace import Pace
from batchyard.wire import Outcome
from tests.agent.harness import pid_in


def after_jobs(*lengths):
    pace = Pace(slots=2)
    for seconds in lengths:
        pace.job_ended(seconds, now=0)
    return pace


def test_short_jobs_are_fetched_about_a_second_ahead():
    assert after_jobs(*[0.125] * 20).queue_length(now=0) == 16


def test_long_or_unknown_jobs_are_not_fetched_ahead():
    assert after_jobs().queue_length(now=0) == 0
    assert after_jobs(0.01).queue_length(now=0) == 0
    assert after_jobs(*[0.01] * 50, 60).queue_length(now=0) == 0
    assert after_jobs(*[0.01] * 50).queue_length(now=5) == 0


def test_rests_grow_while_the_host_keeps_failing():
    pace, rests = Pace(slots=2), []

    for _ in range(3):
        pace.host_failed(now := pace.rest_until)
        rests.append(pace.rest_until - now)

    assert rests == [1, 2, 4]


def test_short_jobs_share_requests_and_each_runs_once(server, agents, tmp_path):
    attempts = [server.add(f"echo $PWD >> {tmp_path}/runs") for _ in range(300)]

    agents.start()

    assert {server.report(attempt).exit_code for attempt in attempts} == {0}
    assert len((tmp_path / "runs").read_text().splitlines()) == 300
    assert len(server.syncs) < 100
    assert [bool(request.machine) for request in server.syncs[:2]] == [True, False]


def test_attempt_stuck_in_the_queue_is_handed_back(server, agents, tmp_path):
    running = server.add(f"echo $$ > {tmp_path}/pid; exec sleep 60", cpus=2)
    queued = server.add(["true"])

    agents.start()

    pid_in(tmp_path / "pid")
    assert server.report(queued).outcome is Outcome.RETURNED
    assert [(held.attempt, held.started) for held in server.syncs[-1].held] == [(running, True)]


def test_a_server_that_is_slow_to_answer_makes_longer_jobs_worth_fetching_ahead():
    pace, lengths = Pace(slots=2), []

    for _ in range(5):
        pace.answered_in(0.8)
        for _ in range(10):
            pace.job_ended(2, now=0)
        lengths.append(pace.queue_length(now=0))

    assert lengths == [0, 0, 0, 0, 8]
    assert pace.patience == 24
