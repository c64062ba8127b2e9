"""Submitting and following batches through submit_rpc_handler.php."""

import time
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from django.utils import timezone

from scheduler.batches import control, jobs
from scheduler.batches.models import Batch
from scheduler.batches.recipes import Bounds
from scheduler.dispatch.models import AttemptState
from scheduler.errors import Refusal
from scheduler.formats.xml import Markup, tag
from scheduler.site import sweeps
from scheduler.submitters import quota
from submit_api.boinc import batch_calls, shapes
from tests.boinc import scripting
from tests.boinc.scripting import Script, batch, each, error_of, fields_of, file, job
from tests.factories import make_app, make_batch, settle

ANSWER = {"answer": b"42"}


@pytest.fixture
def script(submitter, tmp_path):
    scripting.make_templated_app(tmp_path / "pair")
    return Script(submitter)


def state_of(script, made):
    return script.ok("query_batch", batch_id=made.pk).findtext("state")


def fail_for_good(host, **report):
    while work := host.take():
        host.finish(work[0], exit_code=3, **report)


def test_job_gets_its_inputs_by_position_and_its_arguments_without_a_shell(script, host):
    script.upload({"data.txt": b"data"})
    line = """-x 'a b' "c {d}" $(rm) a&&b """
    script.submit(job("j", file("data.txt", "local_staged"), file(" text\n"), command_line=line))

    reply = host.sync(ahead=1)

    [work] = reply.work
    assert work.command == ["run", "-x", "a b", "c {d}", "$(rm)", "a&&b"]
    assert [(f.name, f.size, f.executable) for f in work.files] == [
        ("in", 4, False),
        ("tool", 6, True),
    ]
    assert (work.outputs, work.optional) == (["notes", "answer"], ["notes"])


def test_app_without_template_takes_files_as_its_file_parameters(script, host, tmp_path):
    toml = """
        name = "diff"
        command = ["diff", "{old}", "{new}"]
        params = {old = {type = "file"}, new = {type = "file"}}
    """
    make_app(tmp_path / "diff", toml)
    script.upload({"a.csv": b"a"})
    inputs = file("a.csv", "sandbox"), file("b")

    script.submit(job("j", *inputs), app_name="diff")
    refused = script.call(
        "submit_batch", batch(job("k", *inputs, command_line="-r"), app_name="diff")
    )

    assert host.take()[0].command == ["diff", "a.csv", "new"]
    assert "takes no command line" in error_of(refused)


def test_created_batch_waits_for_jobs_and_takes_them_once(script, submitter, client):
    empty = script.create(batch_name="mine")
    settle(empty)
    client.force_login(submitter)
    assert state_of(script, empty) == "0"
    assert "Waiting for a script" in client.get(empty.get_absolute_url()).text

    faulty = script.call("submit_batch", batch(job("a"), job("a"), batch_id=empty.pk))
    filled = script.submit(job("a"), job("b"), batch_id=empty.pk)
    again = script.call("submit_batch", batch(job("c"), batch_id=empty.pk))

    assert "taken already" in error_of(faulty)
    assert (filled.pk, filled.name, filled.total, filled.reason) == (empty.pk, "mine", 2, None)
    assert state_of(script, filled) == "1"
    assert error_of(again).startswith("batch not in init state")
    assert Batch.objects.count() == 1


def test_priorities_and_job_params_reach_the_batch(script, host):
    params = tag(
        "job_params",
        rsc_fpops_est="60e9",
        rsc_fpops_bound="0.000000",
        rsc_memory_bound=" 2e9 ",
        rsc_disk_bound=9e9,
        delay_bound=600,
    )

    made = script.submit(params, job("low"), job("high", priority=7), priority=-2)

    assert (made.priority, made.memory_bytes, made.runtime_seconds) == (7, 2 * 10**9, 60)
    assert made.plan.recipe.bounds == Bounds(60e9, 0, 5_000_000, 600)  # The template's disk wins.
    assert [work.job for work in host.take(2)] == ["high", "low"]


def test_priorities_beyond_the_sites_range_still_order_jobs(script, host):
    made = script.submit(job("low", priority=2**31 - 2), job("high", priority=2**31 - 1))

    assert made.priority == 1_000_000
    assert [work.job for work in host.take(2)] == ["high", "low"]


def test_what_cannot_be_honoured_is_refused_and_nothing_is_stored(script):
    other = Markup(scripting.OUTPUT_TEMPLATE.replace("answer", "other"))
    cases = {
        "“local” is not": batch(job("j", file("notes.txt", "local"), file(""))),
        "“semilocal” is not": batch(job("j", file("x", "semilocal"), file(""))),
        "“remote” is not": batch(job("j", file("", "remote"), file(""))),
        "Job 2: <target_host>": batch(job("j", target_host=0), job("k", target_host=4)),
        "<output_template> differs": batch(job("j", file(""), file(""), other)),
        "<input_template_filename>": batch(job("j"), input_template_filename="../x"),
        "current version, 1,": batch(job("j"), app_version_num=710),
        "input files is 1": batch(job("j", file(""))),
        "“gone” is not on the server": batch(job("j", file("gone", "local_staged"), file(""))),
        "app not found": batch(job("j"), app_name="nope"),
        "must be a number": batch(job("j"), priority="nan"),
        "may not be empty": batch(),
    }

    for expected, element in cases.items():
        assert expected in error_of(script.call("submit_batch", element))
    assert not Batch.objects.exists()


def test_templates_are_given_out_and_taken_back_as_a_jobs_own(script):
    [templates] = script.ok("get_templates", app_name="pair")
    own = (Markup(ElementTree.tostring(each, "unicode")) for each in templates)
    installed = map(Markup, [scripting.INPUT_TEMPLATE, scripting.OUTPUT_TEMPLATE])

    script.submit(job("j", file(""), file(""), *own), job("k", file(""), file(""), *installed))

    for reply in (templates, script.ok("get_templates", job_name="j")):
        assert [name.text for name in reply.iter("open_name")] == ["in", "tool", "notes", "answer"]


def test_jobs_are_reported_in_boincs_words(script, host):
    made = script.submit(*map(job, ["good", "bad", "busy", "late"]), batch_name="b")
    host.finish(host.take()[0], ANSWER)
    for _ in range(3):
        host.finish(host.take()[0], exit_code=3, stderr=b"<a> ]]> \x00\xff")
    host.take()

    reply = script.ok("query_batch", batch_name="b", get_cpu_time=1, get_job_details=1)
    good, bad, _busy, late = listed = [fields_of(each) for each in reply.iterfind("job")]

    assert fields_of(reply).items() >= {
        *{"id": str(made.pk), "njobs": "4", "fraction_done": "0.5", "nerror_jobs": "1"}.items(),
        *{"state": "1", "app_name": "pair", "total_cpu_time": "6.0"}.items(),
    }
    assert [each["status"] for each in listed] == ["done", "error", "in_progress", "queued"]
    assert (bad["exit_status"], bad["error"]) == ("3", "too_many_error_results")
    [instance] = script.ok("query_job", job_id=good["id"])
    assert [each.text for each in instance.iter("size")] == ["0", "2"]
    assert instance.findtext("name") == "good_0"
    assert instance.findtext("id") == good["canonical_instance_id"]
    assert script.ok("query_job", job_id=late["id"]).findtext("instance/state") == "Unsent"
    failed = fields_of(script.ok("query_completed_job", job_name="bad")[0])
    assert (failed["error_mask"], failed["exit_status"]) == ("2", "3")
    assert failed["stderr_out"] == "\n&lt;a&gt; ]]&gt; \ufffd"
    assert "error_resultid" in failed


def test_every_state_of_an_attempt_has_a_name_in_boinc():
    assert shapes._INSTANCE_STATES.keys() == set(AttemptState)


def test_batch_whose_jobs_all_failed_is_complete(script, host):
    made = script.submit(job())

    fail_for_good(host)

    assert state_of(script, made) == "2"


def test_polling_lists_only_jobs_that_changed_and_counts_them(script, host):
    script.submit(*map(job, "abc"), batch_name="one")
    script.submit(job("z"), batch_name="two", priority=-1)

    def poll(since):
        reply = script.ok("query_batch2", *each("batch_name", ["two", "one"]), min_mod_time=since)
        assert float(reply[0].text) <= time.time()
        return [e.text if e.tag == "batch_size" else e[0].text + e[1].text for e in reply[1:]]

    first, _second = host.take(2)
    assert poll(0) == ["1", "zUNSENT", "3", "aIN_PROGRESS", "bIN_PROGRESS", "cUNSENT"]
    since = time.time()
    host.finish(first, ANSWER)
    assert poll(since) == ["0", "1", "aDONE"]


def test_aborting_jobs_stops_them_wherever_they_are_and_no_others(script, host, monkeypatch):
    monkeypatch.setattr(jobs, "WINDOW", 2)
    made = script.submit(*map(job, "abcdefg"))
    [running] = host.take()

    unknown = script.call("abort_jobs", *each("job_name", ["b", "nope"]))
    script.ok("abort_jobs", *each("job_name", "ade"))

    assert error_of(unknown).startswith("no such job")
    assert host.sync().stop == [running.attempt]
    assert [work.job for work in host.run_all(lambda _: {"outputs": ANSWER})] == list("bcfg")
    assert state_of(script, made) == "2"
    assert script.ok("query_completed_job", job_name="d").findtext("*/error_mask") == "16"


def test_job_far_down_a_huge_batch_is_not_aborted_alone(script, submitter):
    make_batch(submitter, array="1-9000000")

    assert "Cancel the batch" in error_of(script.call("abort_jobs", job_name="8000000"))


def test_name_means_the_newest_job_unless_it_says_its_batch(script, submitter):
    old, new = make_batch(submitter, array="1-2"), make_batch(submitter, array="1-2")

    script.ok("abort_jobs", *each("job_name", ["1", f"{old.pk}/2"]))

    assert [b.jobs.get(state="cancelled").name for b in (old, new)] == ["2", "1"]
    assert [e.text for e in script.ok("query_batches").iter("id")] == [str(old.pk), str(new.pk)]


def test_retiring_frees_the_quota_and_leaves_a_summary(script, submitter, host):
    made = script.submit(job("a"), job("b"), batch_name="b")
    host.finish(host.take()[0], ANSWER)
    script.ok("abort_batch", batch_name="b")
    assert state_of(script, made) == "3"

    for _twice in range(2):
        script.ok("retire_batch", batch_name="b")
        settle()

    assert state_of(script, made) == "4"
    assert quota.current(submitter.pk).used_bytes == 0
    assert len(script.ok("query_batches")) == 0
    assert not Batch.objects.exists()


def test_batch_is_retired_at_its_expiry_unless_renewed_or_kept(script):
    soon = time.time() + 3600
    lapsed, renewed, kept = made = [script.create(expire_time=soon) for _ in range(3)]
    script.submit(job(), batch_id=lapsed.pk)
    script.ok("set_expire_time", batch_id=renewed.pk, expire_time=0)
    control.keep(kept, True)

    sweeps.tidy(timezone.now())
    assert state_of(script, lapsed) == "1"
    sweeps.tidy(timezone.now() + timedelta(hours=2))

    assert [state_of(script, each) for each in made] == ["4", "0", "0"]


def test_estimate_needs_no_files_and_stores_nothing(script, request):
    inputs = file("later", "local_staged"), file("")
    sized = batch(*(job(None, *inputs, rsc_fpops_est=5e10) for _ in range(8)))

    assert "<rsc_fpops_est>" in error_of(script.call("estimate_batch", batch(job())))
    assert script.ok("estimate_batch", sized).findtext("seconds") == "400"
    request.getfixturevalue("host")
    assert 0 < float(script.ok("estimate_batch", sized).findtext("seconds")) < 400
    assert not Batch.objects.exists()


def test_estimate_is_not_negative_for_a_batch_shorter_than_the_call(script, host, monkeypatch):
    moments = [timezone.now() + timedelta(seconds=2 * n) for n in range(100)]
    monkeypatch.setattr(timezone, "now", lambda: moments.pop(0))

    reply = script.ok("estimate_batch", batch(job(rsc_fpops_est=1e6)))

    assert float(reply.findtext("seconds")) > 0
    assert "." in reply.findtext("seconds")  # It is a forecast, and not a sum of run times.


def test_reply_of_prepare_batch_comes_back_as_xml(script, tmp_path, monkeypatch):
    toml = """
        name = "split"
        command = ["true"]
        makes_jobs = true
        params = {text = {type = "file"}}
    """
    hooks = """
        from batchyard.hooks import Reject

        def prepare_batch(batch):
            if not (words := batch.files["text"].read_text().split()):
                raise Reject("No words.")
            for word in words:
                batch.add_job(name=word)
            return {"words": words, "odd <key>": True}
    """
    make_app(tmp_path / "split", toml, hooks=hooks)
    monkeypatch.setattr(batch_calls.time, "sleep", lambda seconds: settle())

    reply = script.ok("submit_batch", batch(job(None, file("a b&c")), app_name="split"))
    rejected = script.call("submit_batch", batch(job(None, file("")), app_name="split"))

    for answer in (reply, script.ok("query_batch", batch_id=reply.findtext("batch_id"))):
        assert [item.text for item in answer.iterfind("reply/words/item")] == ["a", "b&c"]
        assert fields_of(answer.find("reply/item")) == {"key": "odd <key>", "value": "1"}
    assert "No words." in error_of(rejected)


def test_site_counts_need_no_key(script, host):
    script.submit(*map(job, "abc"))
    host.take()

    counts = fields_of(Script().post("", "server_status.php?counts=1"))

    assert (counts["results_ready_to_send"], counts["results_in_progress"]) == ("2", "1")


def test_other_ways_in_must_give_a_templates_inputs(script, submitter, host, tmp_path):
    template = "<file_info/><workunit><file_ref><open_name>in</open_name></file_ref></workunit>"
    make_app(tmp_path / "one", 'name="one"\ncommand=["run"]\ninput_template="i"', i=template)

    make_batch(submitter, app="one", files=[("a.txt", b"a")], params={"command_line": "-v 1"})
    make_batch(submitter, app="one", each=[("b.txt", b"b"), ("c.txt", b"c")])

    work = host.take(3)
    assert [[file.name for file in each.files] for each in work] == [["in"]] * 3
    assert sorted(each.command for each in work) == [["run"], ["run"], ["run", "-v", "1"]]
    with pytest.raises(Refusal, match="opens a file called “tool”"):
        make_batch(submitter, app="pair", files=[("in", b"a")])
