import io
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from django.utils.http import parse_http_date
from rest_framework.test import APIClient
from tusclient.client import TusClient

from scheduler.errors import Conflict, NotFound
from scheduler.files import uploads
from scheduler.files.models import InputFile, Upload
from scheduler.site import sweeps
from scheduler.submitters import accounts
from tests.api.calls import (
    TUS,
    UPLOADS,
    arriving,
    begin_upload,
    client_of,
    noise,
    offset_of,
    patch,
    post_form,
    refusal,
    sha256,
    submit,
    upload,
    used,
)

DATA = noise(100_000)


def stored():
    return b"".join(InputFile.objects.get().chunks())


def test_options_names_the_version_and_the_extensions(api):
    response = api.options(UPLOADS)

    assert response.status_code == 204
    assert response["Tus-Version"] == "1.0.0"
    assert response["Tus-Extension"] == "creation,expiration,termination"
    assert int(response["Tus-Max-Size"]) == uploads.MAX_BYTES


def test_head_gives_offset_length_and_metadata_and_forbids_caching(api):
    metadata = "filename YS5kYXQ=,is_confidential"
    created = api.post(UPLOADS, headers=TUS | {"Upload-Length": "9", "Upload-Metadata": metadata})

    head = api.head(created["Location"], headers=TUS)

    assert created.status_code == 201
    assert (head["Upload-Offset"], head["Upload-Length"]) == ("0", "9")
    assert head["Upload-Metadata"] == metadata
    assert (head["Cache-Control"], head["Tus-Resumable"]) == ("no-store", "1.0.0")


def test_an_upload_cut_at_40_percent_resumes_and_matches_its_checksum(api, submitter):
    url = begin_upload(api, len(DATA), sha256=sha256(DATA))["Location"]
    patch(api, url, 0, DATA, **arriving(DATA[:40_000]))

    assert offset_of(api, url) == 40_000
    assert patch(api, url, 40_000, DATA[40_000:])["Upload-Offset"] == "100000"
    assert stored() == DATA
    assert submit(api, files=[{"name": "a", "upload": url}]).status_code == 201
    assert (used(submitter), Upload.objects.count()) == (len(DATA), 0)


def test_a_wrong_checksum_ends_the_upload_and_frees_its_quota(api, submitter):
    url = begin_upload(api, len(DATA), sha256=sha256(b"other"))["Location"]

    assert refusal(patch(api, url, 0, DATA)) == (400, "checksum_mismatch")
    assert api.head(url, headers=TUS).status_code == 404
    assert used(submitter) == 0


def test_an_empty_file_is_complete_when_created(api):
    url = begin_upload(api, 0)["Location"]

    assert submit(api, files=[{"name": "empty", "upload": url}]).status_code == 201
    assert stored() == b""


@pytest.mark.parametrize(
    ("offset", "data", "expected"),
    [
        (0, b"x", (409, "wrong_offset")),
        (5, b"x", (409, "wrong_offset")),
        (4, b"1234567", (413, "too_large")),
        (-1, b"x", (400, "invalid")),
        ("9" * 30, b"x", (400, "invalid")),
    ],
)
def test_bytes_that_do_not_belong_change_nothing(api, offset, data, expected):
    url = begin_upload(api, 10)["Location"]
    patch(api, url, 0, b"abcd")

    assert refusal(patch(api, url, offset, data)) == expected
    assert offset_of(api, url) == 4


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Upload-Length": "1"}, (412, "wrong_version")),
        ({"Upload-Length": "1", "Tus-Resumable": "0.2.2"}, (412, "wrong_version")),
        (TUS, (400, "invalid")),
        (TUS | {"Upload-Length": "١"}, (400, "invalid")),
        (TUS | {"Upload-Length": str(uploads.MAX_BYTES + 1)}, (413, "too_large")),
        (TUS | {"Upload-Length": "1", "Upload-Metadata": "filename a.txt"}, (400, "invalid")),
        (TUS | {"Upload-Length": "1", "Upload-Metadata": "a\r\nb YQ=="}, (400, "invalid")),
    ],
)
def test_a_faulty_creation_makes_nothing(api, headers, expected):
    response = api.post(UPLOADS, headers=headers)

    assert refusal(response) == expected
    assert response["Tus-Version"] == response["Tus-Resumable"] == "1.0.0"
    assert not Upload.objects.exists()


def test_patch_takes_only_its_own_content_type(api):
    url = begin_upload(api, 1)["Location"]

    response = api.generic("PATCH", url, b"x", "text/plain", headers=TUS | {"Upload-Offset": "0"})

    assert refusal(response) == (415, "unsupported_media_type")


def test_the_method_can_be_overridden_by_a_header(api):
    url = begin_upload(api, 1)["Location"]

    patched = api.generic(
        "POST",
        url,
        b"x",
        "application/offset+octet-stream",
        headers=TUS | {"Upload-Offset": "0", "X-HTTP-Method-Override": "PATCH"},
    )

    assert patched.status_code == 204
    assert stored() == b"x"


def test_a_stalled_request_cannot_write_over_the_one_that_took_over(submitter):
    begun = uploads.create(submitter, len(DATA))

    def stalling():
        yield DATA[:10]
        uploads.append(Upload.objects.get(), 10, 20, [DATA[10:30]])
        yield b"stale"

    with pytest.raises(Conflict):
        uploads.append(begun, 0, len(DATA), stalling())
    uploads.append(begun, 30, len(DATA) - 30, [DATA[30:]])

    assert stored() == DATA


def test_a_request_stops_reading_once_its_upload_is_terminated(submitter):
    begun = uploads.create(submitter, 4)

    def interrupted():
        yield b"a"
        uploads.terminate(Upload.objects.get())
        yield b"b"
        pytest.fail("The rest was read.")

    with pytest.raises(NotFound):
        uploads.append(begun, 0, 4, interrupted())
    assert (used(submitter), begun.path.exists()) == (0, False)


@pytest.mark.parametrize("sent", [10, len(DATA)])
def test_terminating_frees_the_quota(api, submitter, sent):
    url = begin_upload(api, len(DATA))["Location"]
    patch(api, url, 0, DATA[:sent])

    assert api.delete(url, headers=TUS).status_code == 204
    assert refusal(patch(api, url, sent, b"x")) == (404, "not_found")
    assert used(submitter) == 0


def test_an_upload_lasts_two_days_from_its_last_byte(api, submitter):
    url, start = begin_upload(api, 10)["Location"], timezone.now()
    with time_machine.travel(start + timedelta(days=1), tick=False):
        expires = parse_http_date(patch(api, url, 0, b"abc")["Upload-Expires"])

    sweeps.tidy(start + timedelta(days=2, hours=23))
    assert offset_of(api, url) == 3
    sweeps.tidy(start + timedelta(days=3))

    assert expires == int((start + timedelta(days=3)).timestamp())
    assert api.head(url, headers=TUS).status_code == 404
    assert used(submitter) == 0


def test_another_submitters_upload_cannot_be_seen_changed_or_used(api, outsider):
    url, other = upload(api, b"secret"), client_of(outsider)

    assert other.head(url, headers=TUS).status_code == 404
    assert other.delete(url, headers=TUS).status_code == 404
    assert patch(other, url, 6, b"x").status_code == 404
    assert refusal(submit(other, files=[{"name": "a", "upload": url}])) == (400, "missing_file")


def test_an_unfinished_upload_cannot_be_submitted(api):
    url = begin_upload(api, 10)["Location"]

    assert refusal(submit(api, files=[{"name": "a", "upload": url}])) == (400, "missing_file")


def test_a_browser_session_uploads_only_with_its_csrf_token(submitter):
    browser, token = APIClient(enforce_csrf_checks=True), "a" * 32
    browser.force_login(submitter)
    browser.cookies["csrftoken"] = token
    disguised = TUS | {"Upload-Length": "1", "X-HTTP-Method-Override": "POST"}

    assert refusal(begin_upload(browser, 3)) == (403, "permission_denied")
    assert refusal(browser.get(UPLOADS, headers=disguised)) == (403, "permission_denied")
    browser.credentials(HTTP_X_CSRFTOKEN=token)
    url = upload(browser, b"abc")
    assert submit(browser, files=[{"name": "a", "upload": url}]).status_code == 201
    assert post_form(browser, "command=true", ("files", "b", b"b")).status_code == 201


def test_a_client_that_we_did_not_write_uploads_and_resumes(live_server, submitter):
    headers = {"Authorization": f"Bearer {accounts.issue_token(submitter, 'tests')}"}
    client = TusClient(live_server.url + UPLOADS, headers=headers)
    first = client.uploader(file_stream=io.BytesIO(DATA), chunk_size=20_000)
    first.upload(stop_at=40_000)

    second = client.uploader(file_stream=io.BytesIO(DATA), url=first.url, chunk_size=25_000)
    resumed_at = second.offset
    second.upload()

    assert resumed_at == 40_000
    assert stored() == DATA
