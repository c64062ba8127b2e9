"""Files in a real S3, and what a host can and cannot do with the addresses that it is given."""

import io
import re
import zipfile
from contextlib import suppress
from datetime import timedelta

import pytest
import requests
from django.test import TestCase
from django.utils import timezone
from rest_framework.test import APIClient

from scheduler.batches import deleting, preparing
from scheduler.dispatch.models import Output
from scheduler.errors import Conflict, StoreDown
from scheduler.files import partial, signing, storage, uploads
from scheduler.files.models import InputFile, Transfer, Upload, UploadPiece, storage_name
from scheduler.files.staging import Checksums
from scheduler.site import invariants, sweeps
from tests.api.calls import (
    begin_upload,
    download,
    noise,
    offset_of,
    patch,
    refusal,
    sha256,
    unzipped,
    url_of,
)
from tests.broadcasts.test_streams import (  # noqa: F401
    test_quiet_sender_keeps_its_stream_and_a_silent_one_loses_it,
    test_stream_flows_on_while_it_is_sent_and_ends_as_a_file,
    test_stream_that_ends_during_a_hosts_request_is_still_read,
)
from tests.deployment.s3 import free_ports
from tests.dispatch import checkpointing
from tests.factories import FakeHost, make_batch, output_file, settle
from tests.files.test_tus import (  # noqa: F401  They must hold here too.
    test_a_client_that_we_did_not_write_uploads_and_resumes,
    test_a_wrong_checksum_ends_the_upload_and_frees_its_quota,
    test_an_empty_file_is_complete_when_created,
    test_an_upload_cut_at_40_percent_resumes_and_matches_its_checksum,
    test_an_upload_lasts_two_days_from_its_last_byte,
    test_bytes_that_do_not_belong_change_nothing,
    test_terminating_frees_the_quota,
)

MIB = 1024 * 1024
DATA = noise(2 * MIB)


@pytest.fixture(autouse=True)
def use_bucket(s3, settings):
    """Keep files in a new bucket. Call it to change the options."""
    name = s3.new_bucket()["BATCHYARD_S3_URL"].split("/")[2]
    usual = {"bucket_name": name, "location": "files", "endpoint_url": s3.url}
    usual |= {"access_key": s3.key, "secret_key": s3.secret, "region_name": "us-east-1"}

    def use(**options):
        store = {"BACKEND": "scheduler.files.s3.Bucket", "OPTIONS": usual | options}
        settings.STORAGES = settings.STORAGES | {"default": store}

    use()
    yield use
    s3.drop_bucket(name)


class Sender:
    """A host with one attempt, speaking HTTP."""

    def __init__(self, submitter, **keys):
        self.batch, self.host = make_batch(submitter, outputs=["o"], **keys), FakeHost()
        [self.job] = self.host.take()
        self.http = APIClient(headers={"Authorization": f"Bearer {self.host.credential}"})
        self.url = f"/dispatch/v1/attempts/{self.job.attempt}"

    def ask(self, data, size=None):
        query = f"kind=output&name=o&size={size or len(data)}"
        with TestCase.captureOnCommitCallbacks(execute=True):
            return self.http.post(f"{self.url}/transfers/{sha256(data)}?{query}")

    def send(self, data, claimed=None):
        """Follow the steps to the end, and return them all."""
        steps = []
        while not steps or steps[-1]["step"] in ("send", "wait"):
            assert len(steps) < 10
            steps.append(step := self.ask(claimed or data).json())
            if step["step"] == "send":
                assert put(step, data[step["start"] :][: step["size"]]).ok
        return steps

    def report(self, data):
        report = self.host.report(self.job)
        report.files = [output_file("o", data)]
        report.files[0].data = None
        return self.host.sync([report])


def put(step, data, headers=None):
    return requests.put(step["url"], data, headers=step["headers"] | (headers or {}))


def leftovers():
    bucket = storage.bucket()
    return bucket.unfinished_uploads() + bucket.listdir("incoming")[1]


def later(**time):
    return timezone.now() + timedelta(**time)


def test_a_file_is_read_from_any_place_without_fetching_the_rest(submitter):
    make_batch(submitter, files=[("a", DATA)])
    ranges = []
    events = storage.bucket().client.meta.events
    events.register(
        "before-send.s3.GetObject", lambda request, **_: ranges.append(request.headers["Range"])
    )

    with InputFile.objects.get().open() as file:
        assert file.seek(-10, io.SEEK_END) == len(DATA) - 10
        assert (file.read(), file.read()) == (DATA[-10:], b"")
        assert ranges == [b"bytes=%d-" % (len(DATA) - 10)]
        file.seek(5)
        assert file.read(MIB) == DATA[5 : 5 + MIB]


def test_a_zip_is_unpacked_and_outputs_come_back_as_one(api, submitter, host):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a", DATA)
        archive.writestr("b", DATA[::-1])
    batch = make_batch(submitter, each=("in.zip", packed.getvalue()), outputs=["o"])
    settle(batch)

    host.run_all(lambda job: {"outputs": {"o": DATA + job.job.encode()}})

    assert unzipped(download(api, url_of(batch, "outputs.zip")))["b/o"] == DATA + b"b"


@pytest.mark.breaks_invariants
def test_verify_finds_a_file_that_has_changed_or_gone(submitter):
    make_batch(submitter, files=[("a", DATA)])
    name = storage_name(sha256(DATA))

    storage.bucket().save(name, io.BytesIO(DATA[::-1]))
    [changed] = invariants.violations(read_files=True)
    storage.bucket().delete(name)
    [gone] = invariants.violations()

    assert "does not match" in changed
    assert "is missing" in gone
    assert storage.seems_empty()


def test_deleted_files_and_the_parts_of_a_killed_save_leave_the_bucket(submitter):
    deleting.delete(make_batch(submitter, files=[("a", DATA)]))
    name = storage_name(sha256(DATA))
    storage.bucket().begin_upload(name)

    sweeps.tidy(later(minutes=1))
    assert storage.bucket().exists(name)
    assert leftovers()
    sweeps.tidy(later(hours=2))

    assert not storage.bucket().exists(name)
    assert not leftovers()


def test_a_stalled_request_cannot_add_to_an_upload_that_has_gone_on(submitter, monkeypatch):
    monkeypatch.setattr(partial, "PIECE_BYTES", 10)
    begun = uploads.create(submitter, len(DATA))

    def stalling():
        yield DATA[:10]
        uploads.append(Upload.objects.get(), 10, 20, [DATA[10:30]])
        yield b"stale"

    with pytest.raises(Conflict):
        uploads.append(begun, 0, len(DATA), stalling())
    uploads.append(begun, 30, len(DATA) - 30, [DATA[30:]])

    assert b"".join(InputFile.objects.get().chunks()) == DATA
    assert not UploadPiece.objects.exists()


def test_an_outage_refuses_a_request_for_now_and_rejects_no_batch(api, submitter, use_bucket):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a", DATA)
    batch = make_batch(submitter, each=("in.zip", packed.getvalue()))
    url = begin_upload(api, len(DATA))["Location"]

    use_bucket(endpoint_url=f"http://127.0.0.1:{free_ports(1)[0]}")
    assert refusal(patch(api, url, 0, DATA)) == (503, "store_down")
    with pytest.raises(StoreDown):
        preparing.prepare(batch, lambda: None)
    use_bucket()
    settle(batch)

    assert batch.state == "active"
    assert patch(api, url, offset_of(api, url), DATA).status_code == 204


def test_only_a_host_that_asks_is_sent_to_s3_and_only_for_its_own_input(
    submitter, outsider, use_bucket
):
    sender = Sender(submitter, files=[("a", DATA)])
    make_batch(outsider, files=[("a", DATA[::-1])])
    url = f"{sender.url}/inputs/{sha256(DATA)}"

    address = sender.http.get(f"{url}?direct=true")["Location"]

    assert requests.get(address, headers={"Range": "bytes=5-"}).content == DATA[5:]
    theirs = address.replace(*(storage_name(sha256(data)) for data in (DATA, DATA[::-1])))
    assert requests.get(theirs).status_code == requests.put(address, b"x").status_code == 403
    assert sender.http.get(f"{sender.url}/inputs/{sha256(DATA[::-1])}?direct=1").status_code == 404
    assert b"".join(sender.http.get(url, headers={"Range": "bytes=5-8"})) == DATA[5:9]
    use_bucket(hosts_endpoint_url="https://localhost:1")
    assert sender.http.get(f"{url}?direct=true")["Location"].startswith("https://localhost:1/")
    use_bucket(direct=False)
    assert sender.http.get(f"{url}?direct=true").status_code == 200
    assert sender.ask(DATA).json()["step"] == "put"


def test_an_output_goes_up_in_parts_and_gets_its_checksums_from_the_server(submitter, monkeypatch):
    # SeaweedFS treats differently a part that is bigger than its own chunks of 8 MiB.
    monkeypatch.setattr(storage, "PART_BYTES", 9 * MIB)
    sender, data = Sender(submitter), noise(19 * MIB)

    steps = sender.send(data)

    assert [step["step"] for step in steps] == ["send", "send", "send", "wait", "done"]
    assert sender.report(data).accepted == [sender.job.attempt]
    assert Output.objects.filter(**Checksums([data]).fields()).exists()
    assert (leftovers(), Transfer.objects.count()) == ([], 0)


def test_a_checkpoint_goes_up_through_the_server_and_comes_down_from_the_store(submitter):
    sender = Sender(submitter, resumable=["state"])
    query = f"kind=checkpoint&name=state&size={len(DATA)}"
    assert (
        sender.http.post(f"{sender.url}/transfers/{sha256(DATA)}?{query}").json()["step"] == "put"
    )
    checkpointing.stop(sender.host, sender.job, state=DATA)
    storage.collect_garbage(later(days=1))

    [work] = sender.host.take()
    url = f"/dispatch/v1/attempts/{work.attempt}/inputs/{sha256(DATA)}?direct=true"

    assert requests.get(sender.http.get(url)["Location"]).content == DATA


def test_no_part_of_the_biggest_file_breaks_a_limit_of_s3():
    spans = list(storage.part_spans(5 * 10**12))

    assert len(spans) <= 10_000
    assert max(size for _, size in spans) <= 5 * 10**9
    assert sum(size for _, size in spans) == 5 * 10**12


def test_a_result_waits_until_its_file_has_been_checked(submitter):
    sender = Sender(submitter)
    put(sender.ask(DATA).json(), DATA)

    assert sender.report(DATA).incomplete == [sender.job.attempt]


@pytest.mark.parametrize("stored", [True, False])
def test_wrong_bytes_are_never_stored_under_a_hash(submitter, outsider, stored):
    sender = Sender(submitter)
    if stored:
        make_batch(outsider, files=[("a", DATA)])

    steps = sender.send(DATA[::-1], claimed=DATA)

    assert steps[-1]["step"] == "put"
    assert sender.report(DATA).incomplete == [sender.job.attempt]
    assert storage.bucket().exists(storage_name(sha256(DATA))) == stored
    assert not leftovers()


def test_an_address_takes_no_other_size_and_no_copy_of_a_stored_file(submitter, outsider):
    sender = Sender(submitter)
    make_batch(outsider, files=[("a", DATA)])
    step = sender.ask(DATA).json()
    source = "/{Bucket}/{Key}".format_map(storage.bucket().place(storage_name(sha256(DATA))))

    for body, headers in [(DATA + b"x", {}), (bytes(len(DATA)), {"x-amz-copy-source": source})]:
        with suppress(requests.ConnectionError):  # The refusal may come before the body has gone.
            assert put(step, body, headers).status_code == 403

    whole_file = re.sub(r"(uploadId|partNumber)=[^&]*&", "", step["url"])
    with suppress(requests.ConnectionError):
        assert put(step | {"url": whole_file}, DATA).status_code == 403

    assert sender.ask(DATA).json()["step"] == "send"
    assert not storage.bucket().exists(Transfer.objects.get().place)


def test_a_store_that_lets_a_host_copy_gets_no_direct_uploads(submitter, monkeypatch):
    monkeypatch.setattr(signing.Signer, "_add_headers", lambda *args, **kwargs: None)

    assert Sender(submitter).ask(DATA).json()["step"] == "put"


def test_an_address_is_dead_by_the_time_its_file_is_checked(submitter, monkeypatch):
    sender, adopt, late = Sender(submitter), storage.adopt, []
    step = sender.ask(DATA).json()

    def overwrite_and_adopt(*args):
        late.append(step)
        with suppress(requests.ConnectionError):
            put(step, DATA[::-1])
        adopt(*args)

    monkeypatch.setattr(storage, "adopt", overwrite_and_adopt)
    sender.send(DATA)

    assert late
    assert b"".join(Output.objects.get().chunks()) == DATA


def test_a_check_that_was_killed_is_done_again(submitter):
    sender = Sender(submitter)
    put(sender.ask(DATA).json(), DATA)
    transfer = Transfer.objects.get()
    storage.bucket().complete_upload(transfer.place, transfer.upload_id, 1)
    Transfer.objects.update(state=Transfer.State.SENT)

    assert [step["step"] for step in sender.send(DATA)] == ["wait", "done"]


def test_no_address_is_given_past_the_limit_or_to_another_host(submitter):
    sender = Sender(submitter)

    assert refusal(sender.ask(DATA, size=10**30)) == (413, "too_large")
    sender.http = APIClient(headers={"Authorization": f"Bearer {FakeHost('other').credential}"})
    assert refusal(sender.ask(DATA)) == (404, "not_found")


@pytest.mark.parametrize("end", ["time", "attempt", "another file"])
def test_an_abandoned_upload_is_removed(submitter, end):
    sender = Sender(submitter)
    put(sender.ask(DATA).json(), DATA)
    sweeps.tidy(timezone.now())
    [abandoned] = leftovers()

    if end == "attempt":
        sender.host.finish(sender.job, exit_code=1)
    elif end == "another file":
        sender.ask(DATA[::-1])
    sweeps.tidy(later(hours=7) if end == "time" else timezone.now())

    assert abandoned not in leftovers()


def test_a_file_that_awaits_its_check_is_removed_only_by_that(submitter):
    sender = Sender(submitter)
    put(sender.ask(DATA).json(), DATA)
    Transfer.objects.update(state=Transfer.State.SENT)

    assert sender.ask(DATA[::-1]).json()["step"] == "put"
    sender.host.finish(sender.job, exit_code=1)
    with TestCase.captureOnCommitCallbacks(execute=True):
        sweeps.tidy(timezone.now())
        assert leftovers()

    assert (leftovers(), Output.objects.count()) == ([], 0)
