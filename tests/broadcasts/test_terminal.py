"""The commands and the SDK, against the real API."""

import json
import os
import re
import threading
from pathlib import Path

import pytest

from batchyard import BatchyardError, Client, Unreachable, WaitTimeout
from batchyard.sdk import streams, uploads
from batchyard.sdk.connection import Connection
from scheduler.broadcasts.models import Broadcast
from scheduler.files.models import InputFile, Upload
from scheduler.submitters.models import Submitter
from tests.api.calls import sha256
from tests.api.test_from_a_terminal import cli, terminal  # noqa: F401
from tests.broadcasts.calls import DATA, Receiver

pytestmark = pytest.mark.usefixtures("terminal")


@pytest.fixture
def sdk():
    with Client() as client:
        yield client


def test_file_is_sent_once_reported_by_host_listed_and_removed(cli):  # noqa: F811
    Path("db.bin").write_bytes(DATA)
    good, full = Receiver("good"), Receiver("full")

    sent = cli("broadcast db.bin --pool home --no-wait --json")
    id = json.loads(sent.out)["id"]
    good.tell(id, len(DATA), ended=True)
    full.tell(id, ended=True, error="No space\x1b left")
    shown = cli(f"broadcasts {id}").out

    assert sent.code == 0
    assert "db.bin (100 kB) to home: 1 of 2 hosts ready, 1 failed." in shown
    assert "No space\\x1b left" in shown
    assert json.loads(cli("submit --json --dry-run --file db.bin -- true").out)["missing"] == []
    assert "db.bin" in cli("broadcasts").out
    assert re.search(rf"broadcast +{id} +db.bin", cli("quota").out)
    assert cli(f"broadcasts --remove {id}").code == 0
    assert not InputFile.objects.exists()


def test_it_fails_if_no_host_has_it_and_says_what_becomes_of_it(cli):  # noqa: F811
    Path("db.bin").write_bytes(DATA)

    run = cli("broadcast db.bin --pool campus")

    assert run.code == 1
    assert "No host of that pool is in touch.\nIt is kept until" in run.out


def test_mistakes_cost_no_upload(cli):  # noqa: F811
    Path("db.bin").write_bytes(DATA)

    assert "Did you mean “home”?" in cli("broadcast db.bin --pool hme").err
    assert "is a folder" in cli("broadcast . --pool home").err
    assert "There is no file" in cli("broadcast nothing --pool home").err
    assert not Upload.objects.exists()


def test_stream_survives_a_lost_answer_and_serves_a_batch(sdk, monkeypatch):
    Receiver()
    real, answers = uploads.Tus._patch, iter([Unreachable("unreachable", "Cut.")])

    def patch(self, start, chunk, more=None):
        if error := next(answers, None):
            real(self, start, chunk[:1000])
            raise error
        return real(self, start, chunk, more)

    monkeypatch.setattr(uploads.Tus, "_patch", patch)

    made = sdk.broadcast([DATA[:30_000], DATA[30_000:]], pool="home", name="db.bin")

    assert made.data["sha256"] == sha256(DATA)
    assert sdk.submit(command="true", files=[made.file]).state == "active"
    with pytest.raises(WaitTimeout):
        made.wait(timeout=0)


def test_named_pipe_is_a_stream(sdk):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[DATA], daemon=True).start()

    assert sdk.broadcast("pipe", pool="home").data["sha256"] == sha256(DATA)


def test_stream_that_is_empty_or_fails_leaves_nothing(sdk, monkeypatch):
    Submitter.objects.update(quota_bytes=len(DATA))
    real, cuts = Connection.request, iter([Unreachable("unreachable", "Cut.")])

    def request(self, method, target, **options):
        if method == "DELETE" and (error := next(cuts, None)):
            raise error
        return real(self, method, target, **options)

    monkeypatch.setattr(Connection, "request", request)

    def failing():
        yield DATA
        raise OSError(5, "Input/output error")

    for stream, words in [
        ([DATA, DATA], "outgrown the 100 kB"),
        ([], "was empty"),
        (failing(), "Input/output error"),
    ]:
        with pytest.raises(BatchyardError, match=words):
            sdk.broadcast(stream, pool="home")
    assert not Broadcast.objects.exists()
    assert sdk.me()["used_bytes"] == 0


def test_reader_beats_while_the_stream_is_quiet_and_reads_only_so_far_ahead(monkeypatch):
    monkeypatch.setattr(streams, "BEAT_SECONDS", 0.01)
    monkeypatch.setattr(streams, "STRETCH_BYTES", 10)
    speak = threading.Event()

    def endless():
        speak.wait()
        while True:
            yield b"12345"

    reader = streams.Reader(endless())
    assert reader.take(0) == b""
    monkeypatch.setattr(streams, "BEAT_SECONDS", 10)
    speak.set()
    assert [reader.take(10) for _ in range(3)] == [b"1234512345"] * 3
    reader.close()
