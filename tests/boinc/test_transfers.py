"""What a BOINC client may fetch and send, and how it goes on after a break."""

import hashlib
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.batches import control
from scheduler.boinc import uploads
from scheduler.boinc.models import Receipt, Stretch
from scheduler.dispatch.models import Output
from scheduler.hosts.models import Host
from scheduler.site.models import SiteSettings
from tests.boinc.running import (
    WINDOWS,
    Computer,
    held,
    local,
    make_native_app,
    make_plain_app,
    post,
    send,
)
from tests.factories import make_batch

DATA = random.Random(1).randbytes(100_000)


@pytest.fixture
def batch(submitter, tmp_path):
    make_native_app(tmp_path)
    return make_batch(submitter, app="native", files=[("in", DATA)])


@pytest.fixture
def computer(site):
    return Computer(platform=WINDOWS)


@pytest.fixture
def task(batch, computer):
    return computer.take()[0]


@pytest.fixture
def bundle_url(submitter, tmp_path):
    make_plain_app(tmp_path)
    make_batch(submitter, app="plain")
    return Computer().take()[0].uploads[0]


def input_url(task):
    return local(task.info(task.workunit.find("file_ref")).findtext("download_url"))


def stored():
    return {str(output): output.open().read() for output in Output.objects.all()}


def test_a_download_resumes(task, client):
    response = client.get(input_url(task), headers={"Range": "bytes=70000-"})

    assert (response.status_code, response.getvalue()) == (206, DATA[70_000:])


def test_a_ticket_opens_only_its_hosts_inputs(task, client, submitter):
    make_batch(submitter, app="native", files=[("in", b"secret")])
    [theirs] = Computer("other", WINDOWS).take()
    url, secret = input_url(task), hashlib.sha256(b"secret").hexdigest()

    assert client.get(url.replace(hashlib.sha256(DATA).hexdigest(), secret)).status_code == 404
    assert client.get(input_url(theirs)).status_code == 200
    for wrong in (url.replace(task.name, theirs.name), url[:-1] + "é", url.partition("?")[0]):
        assert client.get(wrong).status_code == 404


def test_a_shared_file_outlives_the_job_whose_address_it_has(task, batch, computer, client):
    make_batch(batch.submitter, app="native", files=[("in", DATA)])
    control.cancel(batch, actor=batch.submitter)
    assert client.get(input_url(task)).status_code == 404

    computer.take()

    assert client.get(input_url(task)).getvalue() == DATA


def test_a_banned_host_moves_no_files(task, client):
    Host.objects.update(standing="banned")

    send(task.uploads[0], b"answer")

    assert client.get(input_url(task)).status_code == 404
    assert stored() == {}


def test_an_upload_goes_on_from_each_break_and_may_be_repeated(task, monkeypatch):
    monkeypatch.setattr(uploads, "PIECE_BYTES", 20_000)
    url = task.uploads[0]

    assert (held(url), send(url, DATA, 0, 10), held(url)) == (0, 1, 10)
    assert (send(url, DATA, 10, 90_000), held(url)) == (1, 90_000)
    assert (send(url, DATA, 95_000), stored()) == (1, {})
    assert (send(url, DATA, 90_000), stored()) == (0, {"out": DATA})
    assert (held(url), send(url, DATA), stored()) == (0, 0, {"out": DATA})
    assert not Stretch.objects.exists()


def test_a_file_that_does_not_match_its_md5_is_started_again_and_then_given_up(task):
    url = task.uploads[0]
    send(url, DATA[::-1], 0, 500)

    assert (send(url, DATA, 500), held(url)) == (1, 0)
    assert (send(url, DATA, md5="0" * 32), stored()) == (-1, {})


def test_only_the_attempts_own_files_are_taken_within_their_sizes(task):
    out, extra = task.uploads

    assert send(out, DATA + b"!") == -1
    assert send(out.replace("upload/0", "upload/2"), b"x") == -1
    assert send(out[:-2], b"x") == -1
    assert post(out, b"<nbytes>-1</nbytes>\n" * 10_000)["status"] == "-1"
    assert stored() == {}
    SiteSettings.objects.update(max_output_bytes=10)
    assert (send(out, b"123456"), send(extra, b"123456")) == (0, -1)


def test_outputs_that_are_no_longer_wanted_are_taken_for_sent_and_dropped(task, batch):
    url = task.uploads[0]
    send(url, DATA, 0, 50_000)
    uploads.remove_abandoned(timezone.now() + timedelta(days=9))
    assert held(url) == 50_000

    control.cancel(batch, actor=batch.submitter)
    uploads.remove_abandoned(timezone.now())

    assert held(url) > len(DATA)
    assert (send(url, DATA), stored()) == (0, {})
    assert not Stretch.objects.exists()


def test_a_bundle_gives_only_the_declared_outputs_and_replaces_an_earlier_one(bundle_url):
    send(bundle_url, b"file 1 out/old\n1")

    assert send(bundle_url, b"stdout 2 0\nhifile 1 out/a\nafile 1 stray\nb") == 0

    assert stored() == {"stdout": b"hi", "out/a": b"a"}


@pytest.mark.parametrize(
    "bundle",
    [
        b"junk",
        b"file 9 out/a\nshort",
        b"file 0 out/a\nfile 0 out/a\n",
        b"file 0 out/a\nfile 0 out/a/b\n",
        b"stdout 0 0\nstdout 0 0\n",
        b"stderr 999999999999 0\n",
    ],
)
def test_a_damaged_bundle_is_refused_whole(bundle_url, bundle):
    assert (send(bundle_url, bundle), stored()) == (-1, {})


@pytest.mark.parametrize(
    ("members", "breach"),
    [
        (b"file 0 out/../../up\n", "bad_output_name"),
        (b"file 0 out/\xff\n", "bad_output_name"),
        (b"file 999999999999999 out/big\n", "output_too_large"),
        (b"".join(b"file 0 out/%d\n" % n for n in range(3)), "too_many_outputs"),
    ],
)
def test_a_bundle_that_breaks_a_limit_keeps_only_its_logs(bundle_url, members, breach, monkeypatch):
    monkeypatch.setattr("batchyard.wire.MAX_OUTPUT_FILES", 3)

    send(bundle_url, b"stdout 2 0\nhifile 0 out/fine\n" + members)

    assert (stored(), Receipt.objects.get().breach) == ({"stdout": b"hi"}, breach)
