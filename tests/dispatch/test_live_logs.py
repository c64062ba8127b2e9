"""Following the log of a running attempt, and on into the stored one."""

from datetime import timedelta

import pytest
from django.utils import timezone

from batchyard import wire
from scheduler.batches import control, deleting
from scheduler.dispatch import live_logs, silence
from scheduler.dispatch.live_logs import Chunk
from scheduler.dispatch.models import Attempt, LivePiece
from tests.batches.helpers import queries_of
from tests.factories import FakeHost, make_batch


@pytest.fixture
def batch(submitter):
    return make_batch(submitter, array="1-50")


@pytest.fixture
def work(batch, host):
    return host.take()[0]


def piece(work, start, data, kind="stdout"):
    return wire.LogPiece(work.attempt, wire.FileKind(kind), start, data)


def read(since=None, kind="stdout"):
    return live_logs.read(Attempt.objects.earliest("pk"), kind, since)


def test_a_follower_gets_each_byte_once_though_requests_are_repeated(host, work):
    seen, since = b"", 0
    for start, data in [(0, b"ab"), (0, b"ab"), (0, b"abcd"), (4, b"ef"), (2, b"cd")]:
        host.sync(logs=[piece(work, start, data), piece(work, 0, b"oh", "stderr")])
        chunk = read(since)
        assert (chunk.start, chunk.ended) == (since, False)
        seen, since = seen + chunk.content, chunk.end

    assert (seen, read(kind="stderr").content) == (b"abcdef", b"oh")
    host.finish(work, stdout=b"abcdefgh")
    assert read(since) == Chunk(6, b"gh", ended=True)
    assert not LivePiece.objects.exists()


def test_what_the_host_skipped_is_a_gap(host, work):
    host.sync(logs=[piece(work, 0, b"ab")])
    host.sync(logs=[piece(work, 1000, b"yz")])

    assert read(2) == Chunk(1000, b"yz", ended=False)


def test_only_the_end_of_a_live_log_is_kept(host, work):
    step = live_logs.KEPT_BYTES // 2
    for number in range(5):
        host.sync(logs=[piece(work, number * step, str(number).encode() * step)])

    assert sum(len(row.data) for row in LivePiece.objects.all()) == live_logs.KEPT_BYTES
    assert read(0) == Chunk(3 * step, b"3" * step, ended=False)
    assert read().content == b"4" * live_logs.END_BYTES


def test_positions_hold_in_a_stored_log_whose_start_was_cut(host, work):
    kept = b"x" * live_logs.READ_BYTES + b"the end"
    host.finish(work, stdout=wire.cut_notice(100_000_000) + kept)
    end = 100_000_000 + len(kept)

    assert read(5) == Chunk(100_000_000, kept[:-7], ended=False)
    assert read(end - 7) == Chunk(end - 7, b"the end", ended=True)
    assert (read().end, len(read().content)) == (end, live_logs.END_BYTES)
    assert (read(10**30).content, read(10**30).ended) == (b"", True)


def test_no_character_is_split_between_chunks(host, work):
    text = "größe€".encode()
    host.sync(logs=[piece(work, 3, text[3:-1])])
    first = read(0)
    host.sync(logs=[piece(work, len(text) - 1, text[-1:])])

    assert [first.content.decode(), read(first.end).content.decode()] == ["ße", "€"]


def test_a_host_syncs_sooner_while_somebody_follows(host, work):
    read()
    assert host.sync().followed == []

    read(0)
    followed, later = host.sync(), host.sync(now=timezone.now() + timedelta(minutes=1))

    assert (followed.followed, followed.ask_again_seconds) == ([work.attempt], 1)
    assert (later.followed, later.ask_again_seconds) == ([], 5)


@pytest.mark.parametrize("end", ["cancel", "delete", "silence"])
def test_a_live_log_goes_however_its_attempt_ends(submitter, batch, host, work, end):
    host.sync(logs=[piece(work, 0, b"ab")])

    if end == "cancel":
        control.cancel(batch, actor=submitter)
    elif end == "delete":
        deleting.delete(batch)
        deleting.purge(batch)
    else:
        silence.give_up_on_silent_hosts(timezone.now() + timedelta(hours=1))

    assert not LivePiece.objects.exists()


def test_pieces_that_make_no_sense_are_ignored(host, work):
    too_much = b"x" * (wire.LIVE_LOG_BYTES + 1)
    wrong = [(-1, b"a"), (2**70, b"a"), (0, b""), (0, too_much), (0, b"a", "output")]

    host.sync(logs=[piece(work, *each) for each in wrong])
    FakeHost("another").sync(logs=[piece(work, 0, b"not its attempt")])

    assert not LivePiece.objects.exists()


def test_forty_logs_cost_the_queries_of_one_and_none_cost_none(batch):
    def cost(count):
        host = FakeHost()
        work = host.take(count)
        host.sync(logs=[piece(w, 0, b"a") for w in work])
        assert not any("livepiece" in sql for sql in queries_of(host.sync))
        return len(queries_of(lambda: host.sync(logs=[piece(w, 1, b"b") for w in work])))

    assert cost(1) == cost(40)
