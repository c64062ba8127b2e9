import random

import pytest

from batchyard import BatchyardError, Unreachable
from tests.client.loopback import HANG_UP, Tus, a_batch, a_preview, problem, sha256

BIG = random.Random(0).randbytes(1_000_000)


@pytest.fixture
def tus(server, write, monkeypatch):
    monkeypatch.setattr("batchyard.sdk.uploads.CHUNK_BYTES", 300_000)
    write("big.dat", BIG)
    server.on("POST", "batches/preview/", a_preview(BIG))
    server.on("POST", "batches/", a_batch())
    return Tus(server)


@pytest.fixture
def interrupted(sdk, tus, monkeypatch):
    """A run that died with 40% of big.dat sent."""
    tus.cut_at = 400_000
    with monkeypatch.context() as patch:
        patch.setattr("batchyard.sdk.patience.TRANSFER_SECONDS", 0)
        with pytest.raises(Unreachable):
            sdk.submit(command="true", files="big.dat")


def offsets(server):
    return [int(r.headers["Upload-Offset"]) for r in server.seen("PATCH", "uploads/u1/")]


def test_only_the_table_and_the_files_that_the_server_lacks_are_sent(sdk, server, write):
    for name, content in {"old": b"old", "new": b"new", "copy": b"new", "t.csv": b"a"}.items():
        write(name, content)
    server.on("POST", "batches/preview/", a_preview(b"new"))
    server.on("POST", "batches/", a_batch())

    batch = sdk.submit(command="true", files=["old", "new", "copy"], table="t.csv")

    preview, final = server.requests
    assert preview.parts("content") == [b"a"]
    assert final.parts("content") == [b"new", b"a"]
    assert final.batch["files"][0] == {"name": "old", "sha256": sha256(b"old"), "size": 3}
    assert batch.id == 7


def test_refusal_comes_before_any_file_is_sent(sdk, server, tus):
    server.on("POST", "batches/preview/", problem(413, "quota_exceeded"))

    with pytest.raises(BatchyardError) as caught:
        sdk.submit(command="true", files="big.dat")

    assert (caught.value.code, caught.value.status) == ("quota_exceeded", 413)
    assert [request.parts("content") for request in server.requests] == [[]]


def test_submission_whose_answer_is_lost_is_repeated_under_the_same_key(sdk, server, write):
    write("a", b"A")
    server.on("POST", "batches/preview/", a_preview(b"A"))
    server.on("POST", "batches/", HANG_UP, a_batch())

    sdk.submit(command="true", files="a")

    first, second = server.seen("POST", "batches/")
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"] is not None
    assert second.parts("content") == [b"A"]


def test_file_that_changes_on_the_way_is_named(sdk, server, write):
    write("a", b"before")
    server.on("POST", "batches/preview/", lambda _: write("a", b"BEFORE") and a_preview(b"before"))

    with pytest.raises(BatchyardError, match="a” changed"):
        sdk.submit(command="true", files="a")


def test_upload_that_is_cut_goes_on_from_what_the_server_has(sdk, server, tus):
    tus.cut_at = 400_000

    sdk.submit(command="true", files="big.dat")

    assert tus.stored == BIG
    assert offsets(server) == [0, 300_000, 400_000, 700_000]
    assert server.requests[-1].batch["files"] == [
        {"name": "big.dat", "upload": f"{server.url}/api/v1/uploads/u1/"}
    ]


def test_next_run_resumes_an_interrupted_upload(sdk, server, tus, interrupted):
    sdk.submit(command="true", files="big.dat")

    assert tus.stored == BIG
    assert len(server.seen("POST", "uploads/")) == 1
    assert offsets(server)[2] == 400_000


def test_interrupted_upload_is_not_refused_for_the_room_that_it_holds(
    sdk, server, tus, interrupted
):
    def nearly_full(request):
        fits = request.batch["files"][0]["size"] < len(BIG)
        return a_preview(BIG) if fits else problem(413, "quota_exceeded")

    server.on("POST", "batches/preview/", nearly_full)

    sdk.submit(command="true", files="big.dat")

    assert tus.stored == BIG


def test_upload_that_has_expired_starts_again(sdk, tus, interrupted):
    tus.stored = None

    sdk.submit(command="true", files="big.dat")

    assert tus.stored == BIG


@pytest.mark.parametrize(
    ("refusal", "left"),
    [(problem(413, "quota_exceeded"), BIG), (problem(400, "bad_name"), None)],
    ids=["quota", "archive"],
)
def test_refused_batch_keeps_its_uploads_only_if_they_can_serve_again(
    sdk, server, tus, refusal, left
):
    server.on("POST", "batches/", refusal)

    with pytest.raises(BatchyardError):
        sdk.submit(command="true", each="big.dat")

    assert tus.stored == left


def test_preview_of_a_huge_table_leaves_no_upload_behind(sdk, server, tus, monkeypatch):
    monkeypatch.setattr("batchyard.sdk.submission.PREVIEW_PART_BYTES", 1000)
    server.on("GET", "me/", {"username": "ada"})

    sdk.preview(command="true", table="big.dat")

    [preview] = server.seen("POST", "batches/preview/")
    assert "upload" in preview.batch["table"]
    assert tus.stored is None
