"""Items on their way through ordinary programs."""

import hashlib
import random
import sys

import pytest

from batchyard.wire import Framing, Limits, Outcome
from tests.e2e.site import wait_for


def numbers(last, first=1):
    return [str(number) for number in range(first, last + 1)]


def test_lines_pass_between_hosts_and_within_one(pipeline, far):
    source, last = pipeline.stage(["seq", "300000"]), pipeline.stage(["cat"], on=far)
    source.to(pipeline.stage(["grep", "7"], on=far)).to(last)

    pipeline.start()

    assert last.lines() == [number for number in numbers(300_000) if "7" in number]
    assert source.result() == b""
    assert [flow.items for flow in source.meter.given] == [300_000]


def test_a_lone_item_goes_on_at_once(pipeline, far):
    last = pipeline.stage("cat")
    pipeline.stage("echo lone; sleep 600").to(pipeline.stage("cat", on=far)).to(last)

    pipeline.start()

    assert wait_for(lambda: last.printed) == b"lone\n"


def test_python_loses_nothing_when_a_signal_cuts_its_write_short(pipeline):
    """As freezing does, on a throttled host."""
    write = """import signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
print("x" * 20_000_000, flush=True)
signal.setitimer(signal.ITIMER_REAL, 0)"""
    last = pipeline.stage("wc -c")
    pipeline.stage([sys.executable, "-c", write]).to(last)

    pipeline.start()

    assert last.lines() == ["20000001"]


def test_a_last_line_is_given_its_newline_so_that_it_runs_into_no_other(pipeline):
    last = pipeline.stage("sort")
    for word in "ab":
        pipeline.stage(f"printf {word}").to(last)

    pipeline.start()

    assert last.result() == b"a\nb\n"


@pytest.mark.parametrize("framing", [Framing.SIZED, Framing.FIXED])
def test_big_items_stay_whole_through_a_merge(pipeline, far, framing):
    write = """import random, sys
for n in range(int(sys.argv[1]), 12, 2):
    sys.stdout.buffer.write((700_000).to_bytes(4) + random.Random(n).randbytes(700_000))"""
    read = """import hashlib, sys
while item := sys.stdin.buffer.read(700_004): print(hashlib.md5(item[4:]).hexdigest())"""
    last = pipeline.stage([sys.executable, "-c", read])
    writes = {"framing": framing, "item_bytes": 700_004}
    for first, host in [("0", None), ("1", far)]:
        pipeline.stage([sys.executable, "-c", write, first], on=host, writes=writes).to(last)

    pipeline.start()

    items = (random.Random(n).randbytes(700_000) for n in range(12))
    assert sorted(last.lines()) == sorted(hashlib.md5(item).hexdigest() for item in items)


def test_a_merge_gives_each_edge_its_turn(pipeline, far):
    last = pipeline.stage(
        'while read -r line; do [ "$line" = quiet ] && echo heard; sleep 0.001; done'
    )
    pipeline.stage("yes loud").to(last)
    pipeline.stage("seq 20 | sed s/.*/quiet/", on=far).to(last)

    pipeline.start()

    wait_for(lambda: last.printed == b"heard\n" * 20, "all the quiet items")


def test_each_edge_gets_a_copy_unless_the_items_are_dealt(pipeline, far):
    source, dealer = pipeline.stage("seq 3000"), pipeline.stage("cat", writes={"deals": True})
    copy = source.to(pipeline.stage("cat", on=far))
    hands = [source.to(dealer).to(pipeline.stage("cat"))]
    hands += [dealer.to(pipeline.stage("cat", on=far)) for _ in range(2)]

    pipeline.start()

    assert copy.lines() == numbers(3000)
    assert [hand.lines() for hand in hands] == [numbers(3000)[turn::3] for turn in range(3)]


def test_the_items_of_a_dropped_edge_are_thrown_away(pipeline):
    source = pipeline.stage("seq 1000", writes={"deals": True})
    source.to(pipeline.stage("cat"))
    last = source.to(pipeline.stage("cat"))
    del pipeline.stages[1]
    pipeline.order(dropped=[0])

    pipeline.start()

    assert last.lines() == numbers(1000)[1::2]


def test_a_slow_stage_holds_the_source_back_to_a_few_items(pipeline, far):
    source = pipeline.stage("yes")
    middle = source.to(pipeline.stage("cat", on=far)).to(pipeline.stage("cat"))
    slow = middle.to(pipeline.stage("while read -r line; do sleep 0.05; done"))

    pipeline.start()
    wait_for(lambda: source.given > slow.taken > 20, "some items")

    # One pipe would hold 30,000 of them.
    assert source.given < slow.taken + 3000
    wait_for(lambda: source.meter.blocked_seconds > source.meter.seconds / 2, "its meter to tell")
    wait_for(lambda: slow.meter.starved_seconds < slow.meter.seconds / 2, "the other's meter")


def test_the_meter_tells_work_from_waiting(pipeline):
    burn = (
        "import time\nwhile time.process_time() < 0.3: pass\nprint(1, flush=True)\ntime.sleep(600)"
    )
    source = pipeline.stage([sys.executable, "-c", burn])
    last = source.to(pipeline.stage("cat"))

    pipeline.start()
    wait_for(lambda: last.taken and source.meter.cpu_seconds >= 0.27, "the work")
    wait_for(lambda: last.meter.starved_seconds > 0.8 * last.meter.seconds, "the waiting")

    assert last.meter.cpu_seconds < 0.2 < source.meter.cpu_seconds < 1
    assert (source.meter.starved_seconds, last.meter.blocked_seconds) == (0, 0)
    assert (last.meter.taken[0].items, last.meter.taken[0].size) == (1, 2)


# Named pipes.


def test_two_branches_are_joined_in_step_although_one_buffers(pipeline, far):
    source, last = pipeline.stage("seq 3000"), pipeline.stage("paste left right")
    source.to(last, to_pipe="left")
    source.to(pipeline.stage("sed s/^/-/", on=far)).to(last, to_pipe="right")

    pipeline.start()

    assert last.lines() == [f"{number}\t-{number}" for number in numbers(3000)]


def test_a_program_that_reads_two_branches_out_of_step_is_told_why_it_is_stuck(pipeline):
    source = pipeline.stage("cat /dev/zero", writes={"framing": Framing.FIXED, "item_bytes": 10**6})
    last = pipeline.stage("cat left right > /dev/null")
    source.to(last, to_pipe="left")
    source.to(last, to_pipe="right")

    pipeline.start()

    said = wait_for(lambda: last.said, "a line in its log")
    assert "32 MiB are waiting on the pipe right, and nothing on the pipe left" in said
    assert wait_for(lambda: last.taken) < 45


def test_pipes_may_be_opened_late_again_and_in_any_order(pipeline):
    source = pipeline.stage("echo 1 > b; seq 3 > a; echo 2 > b")
    last = pipeline.stage("cat right; sleep 0.1; cat left empty; cat left")
    source.to(last, "a", "left")
    source.to(last, "b", "right")
    source.to(last, "never-opened", "empty")
    source.to(last, "neither", "unopened")

    pipeline.start()

    assert last.lines() == ["1", "2", "1", "2", "3"]


# Failures.


@pytest.mark.parametrize(
    ("command", "writes", "words"),
    [
        ("printf abcdefg", {"framing": Framing.FIXED, "item_bytes": 5}, "ended 2 bytes into an"),
        ("echo Loading; sleep 600", {"framing": Framing.SIZED}, "length of 1,282,367,844 bytes"),
        ("cat /dev/zero", {}, "A line on standard output is too long"),
    ],
)
def test_a_broken_item_fails_the_stage_that_wrote_it(pipeline, command, writes, words):
    source = pipeline.stage(command, writes=writes)
    last = source.to(pipeline.stage("cat"))

    pipeline.start()

    assert source.report.outcome is Outcome.BAD_ITEMS
    assert words in source.report.detail
    assert source.log == f"Batchyard: {source.report.detail}\n"
    assert wait_for(lambda: last.status.cut_off) == [0]


@pytest.mark.parametrize(
    ("command", "pipe", "name"), [("head -n 1", "", "standard input"), ("true", "in", "pipe in")]
)
def test_a_stage_that_leaves_items_unread_fails(pipeline, command, pipe, name):
    last = pipeline.stage("yes").to(pipeline.stage(command), to_pipe=pipe)

    pipeline.start()

    assert last.report.outcome is Outcome.BAD_ITEMS
    assert "without reading all the items" in last.report.detail
    assert name in last.report.detail


def test_a_file_in_the_place_of_a_pipe_fails_the_stage(pipeline):
    source = pipeline.stage("seq 5 > draft; mv draft out")
    source.to(pipeline.stage("cat"), from_pipe="out")

    pipeline.start()

    assert "put a file in the place of the pipe out" in source.report.detail


def test_a_pipe_cannot_have_the_name_of_an_input(pipeline):
    source = pipeline.stage("true", files={"out": b"mine"})
    source.to(pipeline.stage("cat"), from_pipe="out")

    source.assign()

    assert source.report.outcome is Outcome.NOT_STARTED
    assert source.report.detail == "out: a pipe and a file have this name"


def test_a_crash_is_reported_and_its_neighbours_see_neither_an_end_nor_a_signal(pipeline, far):
    source, last = pipeline.stage("yes"), pipeline.stage("cat; touch ended")
    crash = "read -r line; echo $line; until [ -e go ]; do sleep 0.01; done; echo oh >&2; exit 3"
    (middle := source.to(pipeline.stage(crash, on=far))).to(last)

    pipeline.start()
    wait_for(lambda: last.printed, "an item")
    (middle.folder / "job/go").touch()

    assert (middle.report.exit_code, middle.log) == (3, "oh\n")
    wait_for(lambda: (source.status.cut_off, last.status.cut_off) == ([0], [1]), "both to tell")
    assert not (last.folder / "job/ended").exists()
    assert (source.status.done, last.status.done) == (False, False)
    assert not {source.attempt, last.attempt} & set(source.host.reports)


def test_a_command_that_does_not_exist_is_named(pipeline):
    last = pipeline.stage("sleep 600").to(pipeline.stage(["no-such-program"]))

    pipeline.start()

    assert last.report.outcome is Outcome.NOT_STARTED
    assert last.report.detail.startswith("no-such-program: ")


def test_a_stage_is_held_to_its_limits(pipeline):
    hog = [sys.executable, "-c", "import time; x = b'x' * 80_000_000; time.sleep(600)"]
    last = pipeline.stage("yes").to(pipeline.stage(hog, limits=Limits(memory_bytes=40_000_000)))

    pipeline.start()

    assert last.report.outcome is Outcome.OVER_MEMORY


def test_what_a_last_stage_prints_is_never_cut_as_a_log_is(pipeline):
    source = pipeline.stage("seq 20000")
    last = source.to(pipeline.stage("cat", max_log_bytes=1000))
    pipeline.start()

    assert last.lines() == numbers(20_000)


def test_printing_past_the_limit_on_outputs_fails_the_stage(pipeline):
    last = pipeline.stage("yes").to(pipeline.stage("cat", max_output_bytes=1000))

    pipeline.start()

    assert (last.report.outcome, last.report.detail) == (Outcome.OUTPUT_TOO_LARGE, "stdout")
