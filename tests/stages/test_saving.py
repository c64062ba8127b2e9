"""Saves and runs: each item counts once."""

import pytest

from batchyard.wire import Framing, Outcome
from tests.agent.test_datasets import offered
from tests.e2e.site import wait_for
from tests.stages.test_flowing import numbers


@pytest.fixture
def gates(tmp_path):
    """``gates("a")`` is shell that waits until ``gates.open("a")``."""

    def gates(name):
        return f"until [ -e {tmp_path / name} ]; do sleep 0.01; done"

    gates.open = lambda name: (tmp_path / name).touch()
    return gates


def once_it_took(stage, count):
    run = stage.pipeline.orders.run
    wait_for(lambda: stage.status.run == run and stage.taken >= count, f"{count} items")


def test_a_save_takes_the_outputs_so_far_and_starts_the_program_again(pipeline, far, gates):
    source = pipeline.stage(f"seq 9000; {gates('a')}; seq 9001 9010")
    command = "echo started >&2; tee out/all.txt | wc -l; chmod 555 out"
    last = source.to(pipeline.stage("cat")).to(pipeline.stage(command, on=far, outputs=["out/"]))
    far.lose_next_upload = True
    pipeline.start()
    once_it_took(last, 9000)

    pipeline.save()
    pipeline.save()
    gates.open("a")

    assert last.lines("out/all.txt") == numbers(9010)
    assert last.lines() == ["9000", "10"]
    assert last.parts[1] == {}
    assert last.log == "started\n" * 2
    assert source.marks[0].items == 9000


def test_a_new_run_goes_back_to_the_last_save(pipeline, far, gates):
    source = pipeline.stage(f"seq 100; {gates('a')}; seq 101 200; {gates('b')}; seq 201 300")
    last = pipeline.stage("tee -a scratch; cat scratch >> all; rm scratch", outputs=["all"])
    source.to(pipeline.stage("cat", on=far)).to(last)
    pipeline.start()
    once_it_took(last, 100)
    pipeline.save()
    gates.open("a")
    wait_for(lambda: last.printed.endswith(b"200\n"), "unsaved items")

    pipeline.again()
    gates.open("b")

    assert last.lines() == last.lines("all") == numbers(300)


def test_saves_and_runs_keep_a_dataset_and_follow_no_link(pipeline, far, gates, tmp_path):
    (tmp_path / "mine").mkdir()
    (mine := tmp_path / "mine/a.txt").write_text("mine")
    source = pipeline.stage(f"echo 1; {gates('a')}; echo 2")
    script = f"cat db/a.txt -; rm -rf out; ln -s {mine.parent} out; ln -sf {mine} b.txt"
    fields = {"datasets": [offered(far, {"a.txt": b"db\n"})], "outputs": ["out/", "**/*.txt"]}
    last = source.to(pipeline.stage(script, on=far, **fields))
    pipeline.start()
    once_it_took(last, 1)

    pipeline.save()
    pipeline.again()
    gates.open("a")

    assert last.lines() == ["db", "1", "db", "2"]
    assert (list(last.parts[0]), mine.read_text()) == (["stdout"], "mine")


def test_saves_and_runs_in_full_flow_lose_and_repeat_nothing(pipeline, far):
    source, last = pipeline.stage("seq inf", writes={"deals": True}), pipeline.stage("cat")
    for host in (None, far):
        source.to(pipeline.stage("while read -r n; do echo $n; done", on=host)).to(last)
    pipeline.start()

    for _ in range(3):
        once_it_took(last, 100)
        pipeline.save()
        pipeline.order(save=pipeline.orders.saved + 1)
        pipeline.again()
    once_it_took(last, 100)
    pipeline.order(close=True)

    found = sorted(map(int, last.lines()))
    assert len(found) >= 400
    assert found == list(range(1, len(found) + 1))
    assert source.result() == b""


def test_a_stage_that_is_done_passes_later_saves_too(pipeline, gates):
    short = pipeline.stage("seq 5; echo mine > own", outputs=["own"])
    copy, last = pipeline.stage("tee copy", outputs=["copy"]), pipeline.stage("cat")
    short.to(copy).to(last)
    pipeline.stage(f"{gates('a')}; echo 6").to(last)
    pipeline.start()
    wait_for(lambda: short.status.done and copy.status.done, "the short branch")

    pipeline.save()
    pipeline.again()
    gates.open("a")

    assert last.lines() == numbers(6)
    assert copy.lines("copy") == numbers(5)
    assert short.lines("own") == ["mine"]


@pytest.mark.parametrize("second", ["echo other", "true"])
def test_a_source_that_does_not_repeat_itself_fails(pipeline, tmp_path, second):
    first = f"touch {tmp_path}/ran; echo first; sleep 600"
    source = pipeline.stage(f"if [ -e {tmp_path}/ran ]; then {second}; else {first}; fi")
    last = source.to(pipeline.stage("cat"))
    pipeline.start()
    once_it_took(last, 1)
    pipeline.save()

    pipeline.again()

    assert source.report.outcome is Outcome.BAD_ITEMS
    assert "gave other items the second time" in source.report.detail


def test_grep_may_find_nothing_and_in_a_script_its_failure_is_explained(pipeline, gates):
    source = pipeline.stage(f"echo hay; {gates('a')}; echo needle")
    last = source.to(pipeline.stage(["grep", "needle"]))
    script = source.to(pipeline.stage("grep needle"))
    pipeline.start()
    once_it_took(script, 1)

    pipeline.order(save=1)

    assert script.report.exit_code == 1
    assert "grep … || test $? = 1" in script.log
    assert wait_for(lambda: last.passed).files == []


def test_an_output_is_demanded_only_of_a_program_that_had_all_the_items(pipeline, gates):
    last = pipeline.stage(f"echo 1; {gates('a')}").to(pipeline.stage("cat", outputs=["typo"]))
    pipeline.start()
    once_it_took(last, 1)

    pipeline.save()
    gates.open("a")

    assert last.lines() == ["1"]
    assert "has written no “typo”" in last.log


def test_without_a_save_a_missing_output_fails_the_stage(pipeline):
    last = pipeline.stage("echo 1").to(pipeline.stage("cat", outputs=["typo"]))

    pipeline.start()

    assert (last.report.outcome, last.report.detail) == (Outcome.OUTPUT_MISSING, "typo")


def test_a_stage_that_has_printed_half_of_what_it_may_asks_for_a_save(pipeline):
    last = pipeline.stage("seq 200; sleep 600").to(pipeline.stage("cat", max_output_bytes=1000))
    pipeline.start()
    wait_for(lambda: last.status.wants_save, "it to ask")

    pipeline.save()

    assert not last.status.wants_save
    assert last.parts[0]["stdout"].startswith(b"1\n2\n")


def test_a_held_source_gives_nothing_after_its_cut(pipeline):
    source = pipeline.stage("seq inf")
    last = source.to(pipeline.stage("tail -n 1"))
    pipeline.start()
    once_it_took(last, 10)

    pipeline.save(hold=True)
    pipeline.save()

    assert last.parts == [{"stdout": b"%d\n" % source.marks[0].items}, {}]


def test_items_flow_on_while_the_server_is_away(pipeline, far, gates):
    source = pipeline.stage(f"echo 1; {gates('a')}; seq 2 5000")
    last = source.to(pipeline.stage("cat", on=far))
    pipeline.start()
    once_it_took(last, 1)

    try:
        source.host.down["stage"] = far.down["stage"] = 503
        gates.open("a")
        wait_for(lambda: last.printed.endswith(b"5000\n") and far.refusals["stage"], "all items")
    finally:
        del source.host.down["stage"], far.down["stage"]

    assert last.lines() == numbers(5000)


# Live sources.


def test_a_live_source_runs_on_and_its_unsaved_items_are_given_again(pipeline, far, gates):
    script = f"echo started >&2; seq 10; {gates('a')}; seq 11 20; {gates('b')}; seq 21 30"
    source = pipeline.stage(script, live=True)
    last = source.to(pipeline.stage("cat", on=far))
    pipeline.start()
    once_it_took(last, 10)
    pipeline.save()
    gates.open("a")
    once_it_took(last, 20)

    pipeline.halt()
    gates.open("b")
    pipeline.run()

    assert last.lines() == numbers(30)
    assert source.log == "started\n"


def test_a_live_source_with_a_full_spool_asks_for_a_save_and_waits(pipeline):
    source = pipeline.stage("seq -f %0999.0f 3000", live=True)
    last = source.to(pipeline.stage("sed 's/^0*//'"))
    pipeline.releases = False
    pipeline.start()

    while not source.status.done:
        wait_for(lambda: source.status.wants_save or source.status.done, "a full spool")
        pipeline.save()
    pipeline.releases = True

    assert last.lines() == numbers(3000)
    # Its spool holds 1,000 of them, and a read or two more.
    assert max(part.get("stdout", b"").count(b"\n") for part in last.parts) < 1600
    assert len(last.parts) >= 2


def test_a_hold_saves_all_that_a_live_source_has_written(pipeline, tmp_path):
    script = f"""trap 'echo $n > {tmp_path}/last; exit 1' TERM; n=$BATCHYARD_SAVED_ITEMS
    while :; do echo $((n += 1)); sleep 0.002; done"""
    source = pipeline.stage(script, live=True)
    last = source.to(pipeline.stage("cat"))
    pipeline.start()
    once_it_took(last, 5)

    pipeline.save(hold=True)
    held_at = int((tmp_path / "last").read_text())
    assert last.parts[0]["stdout"].decode().split() == numbers(held_at)
    pipeline.order(hold=False)
    once_it_took(last, held_at + 5)
    pipeline.order(close=True)

    assert last.lines() == numbers(int((tmp_path / "last").read_text()))


def test_a_live_source_that_crashes_reports_once_its_whole_items_are_saved(pipeline, far):
    source = pipeline.stage("seq 3000; printf half; exit 3", live=True)
    last = source.to(pipeline.stage("cat", on=far))
    pipeline.start()
    wait_for(lambda: source.status.crashed, "the crash")

    pipeline.again()
    pipeline.save()

    assert source.report.exit_code == 3
    assert last.parts[0]["stdout"].decode().split() == numbers(3000)


def test_the_items_before_a_live_sources_broken_one_are_saved_too(pipeline):
    writes = {"framing": Framing.FIXED, "item_bytes": 3}
    source = pipeline.stage("printf abcdefg", live=True, writes=writes)
    last = source.to(pipeline.stage("cat"))
    pipeline.start()
    wait_for(lambda: source.status.crashed, "the failure")

    pipeline.save(hold=True)

    assert (source.report.outcome, last.parts) == (Outcome.BAD_ITEMS, [{"stdout": b"abcdef"}])


@pytest.mark.parametrize(("script", "released"), [("exit 3", False), ("echo 1; exit 3", True)])
def test_a_crash_waits_for_no_save_that_is_needless_or_will_not_come(pipeline, script, released):
    source = pipeline.stage(script, live=True)
    source.to(pipeline.stage("cat"))
    pipeline.order(released=released)

    pipeline.start()

    assert source.report.exit_code == 3


def test_a_source_that_will_not_close_is_killed_and_its_half_item_dropped(pipeline, far):
    script = "trap '' TERM; printf '1\\n2'; sleep 600"
    source = pipeline.stage(script, on=far, live=True, outputs=["x"])
    last = source.to(pipeline.stage("cat"))
    pipeline.start()
    once_it_took(last, 1)

    pipeline.order(close=True)

    assert (last.result(), source.result("x")) == (b"1\n", b"")
