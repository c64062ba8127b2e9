from scheduler.batches import control
from scheduler.dispatch.fates import MAX_FAILURES
from scheduler.trust import checks
from scheduler.trust.models import TrackRecord
from tests.factories import settle
from tests.trust.steps import answer, kept, reasons, set_rules, states

VALIDATE = """
from batchyard.hooks import Reject

def validate(result):
    number = float(result.files["out"].read_text())
    if number < 0:
        raise Reject(f"Job {result.name} is negative")
    return number <= float(result.inputs["most"].read_text())
"""
COMPARE = """
def compare(a, b):
    return abs(float(a.stdout.read_text()) - float(b.stdout.read_text())) < 0.1
"""
MOST = [("most", b"10")]


def test_invalid_result_is_dropped_and_the_job_goes_to_another_host(submit, hosts):
    batch = submit(1, "", VALIDATE, files=MOST)
    for host, data in zip(hosts, (b"-1", b"11", b"5"), strict=True):
        answer(host, data)
        assert reasons(batch)[1] == "job_awaits_check"
        settle()
        assert not host.take()

    assert (states(batch), kept(batch)) == (["invalid", "invalid", "accepted"], [b"5"])
    assert batch.jobs.get().tries[0].reason["message"] == "Job 1 is negative"


def test_job_whose_results_are_all_invalid_fails_with_the_apps_words(submit, host):
    batch = submit(1, "", VALIDATE, files=MOST)
    for _ in range(5):
        answer(host, b"-1")
        settle()
    job = batch.jobs.get()
    assert (job.state, job.reason["code"], kept(batch)) == ("failed", "result_rejected", [])


def test_compare_decides_what_matches(submit, hosts):
    batch = submit(hooks=COMPARE)
    for host, printed in zip(hosts, (b"1.00", b"2", b"1.01"), strict=True):
        answer(host, printed, stdout=printed)
        settle()
    assert (states(batch), kept(batch)) == (["accepted", "disagreed", "agreed"], [b"1.00"])


def test_result_that_crashes_validate_is_invalid_once_another_passes(submit, hosts):
    batch = submit(1, "", VALIDATE, files=MOST)
    answer(hosts[0], b"garbage")
    settle()
    assert (states(batch), kept(batch)) == (["unchecked"], [b"garbage"])
    assert "ValueError" in batch.events.exclude(traceback="").get().traceback

    answer(hosts[1], b"5")
    settle()
    assert (states(batch), kept(batch)) == (["invalid", "accepted"], [b"5"])
    assert hosts[0].row.track_records.get().wrong == 1


def test_cancelling_frees_a_result_that_was_set_aside(submit, host):
    batch = submit(1, "", VALIDATE, files=MOST)
    answer(host, b"garbage")
    settle()
    control.cancel(batch, actor=None)
    assert (states(batch), kept(batch)) == (["cancelled"], [])


def test_retry_checks_again_what_a_hook_hung_on(submit, submitter, host, tmp_path):
    hooks = f"""
    import os, time
    def validate(result):
        while not os.path.exists({str(tmp_path / "mended")!r}):
            time.sleep(9)
    """
    batch = submit(1, 'job_hook_time_limit = "1s"', hooks)
    answer(host)
    batch.jobs.update(failures=MAX_FAILURES - 1)
    settle()
    assert batch.jobs.get().reason["code"] == "hook_timed_out"

    (tmp_path / "mended").touch()
    assert control.retry(batch, actor=submitter) == 1
    settle(batch)
    assert (batch.state, states(batch)) == ("finished", ["accepted"])


def test_retry_runs_the_job_again_if_the_hook_still_crashes(submit, submitter, host):
    batch = submit(1, "", VALIDATE, files=MOST)
    for _ in range(MAX_FAILURES):
        answer(host, b"")
        settle()
    assert batch.jobs.get().reason["code"] == "hook_failed"

    control.retry(batch, actor=submitter)
    settle()
    answer(host, b"5")
    settle(batch)
    assert (batch.state, kept(batch)) == ("finished", [b"5"])


def test_verdict_on_a_job_that_was_cancelled_meanwhile_is_dropped(submit, host, monkeypatch):
    batch = submit(1, "", "def validate(result): pass")
    answer(host)
    call = checks.Hooks.call

    def cancel_then_call(*arguments, **keywords):
        control.cancel(batch, actor=None)
        return call(*arguments, **keywords)

    monkeypatch.setattr(checks.Hooks, "call", cancel_then_call)
    settle()
    assert (states(batch), kept(batch)) == (["cancelled"], [])


def test_result_that_crashes_compare_ends_a_clean_record(submit, hosts):
    set_rules(spot_check_fraction=1)
    batch = submit(hooks="def compare(a, b): return float(a.files['out'].read_text()) == 1")
    record = TrackRecord.objects.create(host=hosts[0].row, app=batch.app, confirmed=50)
    answer(hosts[0], b"garbage")
    settle()
    answer(hosts[1], b"1")
    settle()
    record.refresh_from_db()
    assert (states(batch), record.confirmed) == (["unchecked", "unchecked"], 0)


def test_valid_result_ends_a_run_of_wrong_ones(submit, host):
    batch = submit(1, "", "def validate(result): pass")
    TrackRecord.objects.create(host=host.row, app=batch.app, wrong=9)
    answer(host)
    settle()
    assert TrackRecord.objects.get().wrong == 0
