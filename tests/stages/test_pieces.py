"""Framing, channels, spools, meters and live logs, each by itself."""

import random
from types import SimpleNamespace

import pytest

from batchyard.agent.attempt import Attempt
from batchyard.agent.errors import Failed
from batchyard.agent.live_logs import LiveLogs
from batchyard.agent.peers.links import HEADER, Kind
from batchyard.agent.stages import meters, spool
from batchyard.agent.stages.channels import LEAST_WINDOW, Receiver, Sender
from batchyard.agent.stages.framing import Splitter
from batchyard.wire import FileKind, Framing, Held, Outcome, Port, SyncReply, SyncRequest
from scheduler.reasons import because, in_words

MAKERS = {
    Framing.LINES: lambda dice: bytes(dice.choices(b"a\r\0\xff", k=dice.randrange(9))) + b"\n",
    Framing.SIZED: lambda dice: (size := dice.randrange(9)).to_bytes(4) + dice.randbytes(size),
    Framing.FIXED: lambda dice: dice.randbytes(7),
}


@pytest.mark.parametrize("framing", Framing)
def test_items_are_the_same_however_the_reads_fall(framing):
    dice = random.Random(1)
    items = [MAKERS[framing](dice) for _ in range(500)]
    splitter, rest, found = Splitter(Port("", (0,), framing, 7)), b"".join(items), []

    while rest:
        found += splitter.split(rest[: (size := dice.randrange(1, 30))])
        rest = rest[size:]

    assert found + splitter.finish() == items


def frame(kind, number=None, data=b""):
    payload = b"" if number is None else number.to_bytes(8) + data
    return HEADER.pack(kind, len(payload)) + payload


ITEM = frame(Kind.ITEMS, 1, b"a\n")


@pytest.mark.parametrize(
    ("end", "right", "wrong"),
    [
        (Receiver, ITEM * LEAST_WINDOW, ITEM),
        (Receiver, ITEM, frame(Kind.ITEMS, 0, b"a\n")),
        (Receiver, ITEM, frame(Kind.ITEMS, 2**64 - 1, b"a\n")),
        (Receiver, ITEM, frame(Kind.CUT)),
        (Receiver, frame(Kind.CUT, 1), frame(Kind.CUT, 2)),
        (Receiver, frame(200, 1), HEADER.pack(Kind.ITEMS, 2**31)),
        (Sender, frame(Kind.BEAT), frame(Kind.END)),
    ],
    ids=["window", "no items", "too many", "short", "two cuts", "long", "early end"],
)
def test_an_edge_is_cut_off_when_its_other_end_breaks_the_rules(end, right, wrong):
    channel = end(0, SimpleNamespace(note=lambda: None))
    channel.data_received(right)
    assert not channel.fault

    channel.data_received(wrong)

    assert channel.fault


def test_nothing_is_kept_that_comes_after_an_edges_end():
    receiver = Receiver(0, SimpleNamespace(note=lambda: None))

    receiver.data_received(frame(Kind.END) + ITEM)

    assert (receiver.is_over, receiver.waiting_items) == (True, 0)


def test_a_spool_gives_its_items_again_from_any_that_is_not_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MOST_BYTES", 6400)
    monkeypatch.setattr(spool, "PIPE_BYTES", 16)
    dice, items = random.Random(2), [b"%d\n" % number for number in range(1000)]
    kept = spool.Spool(tmp_path / "spool", Port("", (0,)), saved := 40)

    while kept.end < len(items):
        kept.append(items[kept.end : kept.end + dice.randrange(1, 60)])
        kept.forget(saved := dice.randint(saved, kept.end))
        kept.rewind(saved)
        found = []
        while saved + len(found) < kept.end:
            found += kept.read()
        assert found == items[saved : kept.end]

    kept.forget(kept.end)
    assert (kept.size, list((tmp_path / "spool").iterdir())) == (0, [])
    with pytest.raises(Failed, match="no longer here"):
        kept.rewind(999)


def test_time_on_the_cpu_is_not_idle_and_none_counts_while_the_clock_is_stopped(monkeypatch):
    now = {"time": 0, "cpu": 5}
    monkeypatch.setattr(meters, "time", type("Time", (), {"monotonic": lambda: now["time"]}))
    clock = meters.Clock(lambda: now["cpu"], cpus=2)

    with clock.stopped():
        now.update(time=100, cpu=105)
    now.update(time=110, cpu=113)
    clock.note(starved=True, blocked=False)

    meter = clock.read([], [])
    assert (meter.seconds, meter.cpu_seconds, meter.starved_seconds) == (10, 8, 6)


def test_a_live_log_goes_on_where_a_save_took_it_away(tmp_path):
    attempt, logs = Attempt("a", tmp_path, process=object()), LiveLogs()
    request = SyncRequest(1, "", held=[Held("a")])
    logs.note(request, reply := SyncReply(takes_logs=True, followed=["a"]))
    attempt.log(FileKind.STDOUT).write_bytes(b"1\n2\n")
    request.logs = logs.pieces([attempt])
    logs.note(request, reply)

    attempt.moved_bytes[FileKind.STDOUT] = 6
    attempt.log(FileKind.STDOUT).write_bytes(b"4\n")

    assert [(piece.start, piece.data) for piece in logs.pieces([attempt])] == [(6, b"4\n")]


def test_the_server_has_words_for_bad_items():
    reason = because(Outcome.BAD_ITEMS.value, detail="A line is too long.")

    assert in_words(reason) == "Its items could not be passed on. A line is too long."
