import io
import re
import subprocess
import zipfile
from functools import partial

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from batchyard.wire import Outcome
from scheduler.batches import control, deleting
from scheduler.batches.models import Batch
from scheduler.database import sets
from scheduler.errors import NotFound
from scheduler.formats import zips as zip_format
from scheduler.packages import results, zips
from tests.api.calls import BIG, download, noise, refusal, rows_of, sha256, unzipped, url_of
from tests.factories import make_batch, settle

OUTPUTS = {"big": noise(BIG), "empty": b"", "small": b"text"}


@pytest.fixture
def batch(submitter, host):
    batch = make_batch(submitter, array="1-2", params={"alpha": "é"}, outputs=["*"])
    host.run_all(lambda job: {"outputs": OUTPUTS, "stdout": b"log"})
    settle(batch)
    return batch


@pytest.fixture
def in_small_steps(monkeypatch):
    """A few jobs take as many queries and chunks as a great many would."""
    monkeypatch.setattr(results, "walk", partial(sets.walk, size=2))
    monkeypatch.setattr(results, "chunked", partial(sets.chunked, size=1))
    monkeypatch.setattr(zip_format, "CHUNK_BYTES", 1)


def package_of(api, batch):
    return api.get(url_of(batch, "packages/")).json()["results"][0]


def file_of(api, batch, name):
    files = api.get(url_of(batch, "results/")).json()["results"][0]["files"]
    return next(file["url"] for file in files if file["name"] == name)


def test_a_package_has_its_stated_size_and_passes_unzip(api, batch, tmp_path):
    package = package_of(api, batch)

    data = download(api, package["url"])

    (tmp_path / "p.zip").write_bytes(data)
    assert len(data) == package["size"] == int(api.head(package["url"])["Content-Length"])
    assert subprocess.run(["unzip", "-tq", tmp_path / "p.zip"], check=False).returncode == 0
    assert data == download(api, package["url"])


def test_the_manifest_describes_each_file(api, batch):
    files = unzipped(download(api, package_of(api, batch)["url"]))

    rows = rows_of(files.pop("manifest.csv"))

    assert {row["file"]: row["sha256"] for row in rows} == {n: sha256(d) for n, d in files.items()}
    assert rows[0] == {
        "job": "1",
        "parameters": '{"alpha": "é", "index": 1}',
        "state": "succeeded",
        "host": "lab-1",
        "run_seconds": "1.5",
        "file": "1/big",
        "size": str(BIG),
        "sha256": sha256(OUTPUTS["big"]),
    }


def test_a_package_resumes_in_any_header_or_file(api, batch):
    url = package_of(api, batch)["url"]
    whole = download(api, url)
    headers = [entry.header_offset for entry in zipfile.ZipFile(io.BytesIO(whole)).infolist()]
    starts = [start + step for start in headers for step in (0, 1, 38)]

    for start in [*starts, BIG // 2, len(whole) - 100, len(whole) - 1]:
        assert download(api, url, Range=f"bytes={start}-") == whole[start:]


@pytest.mark.parametrize("name", ["big", "small"])
def test_a_file_gives_the_range_that_is_asked_for(api, batch, name):
    url, data = file_of(api, batch, name), OUTPUTS[name]
    wishes = {"0-0": data[:1], "1-2": data[1:3], "2-": data[2:], "-3": data[-3:], "0-999999": data}

    assert {wish: download(api, url, Range=f"bytes={wish}") for wish in wishes} == wishes
    response = api.get(url, headers={"Range": "bytes=1-2"})
    assert response["Content-Range"] == f"bytes 1-2/{len(data)}"


def test_a_range_past_the_end_is_refused_and_a_doubtful_one_gets_the_whole(api, batch):
    url = file_of(api, batch, "small")
    doubtful = [{"Range": "bytes=0-1,3-"}, {"Range": "bytes=1-", "If-Range": '"old"'}]

    past = api.get(url, headers={"Range": "bytes=4-"})

    assert (refusal(past), past["Content-Range"]) == ((416, "bad_range"), "bytes */4")
    assert [api.get(url, headers=headers).status_code for headers in doubtful] == [200, 200]
    assert download(api, file_of(api, batch, "empty")) == b""


def test_a_retry_does_not_change_a_packages_bytes(api, submitter, host, in_small_steps):
    batch = make_batch(submitter, array="1-3", outputs=["o"])
    first, second, third = host.take(3)
    host.finish(first, outcome=Outcome.OUTPUT_TOO_LARGE, detail="o")
    host.finish(third, {"o": b"3"})
    host.finish(second, {"o": b"2"})
    settle()
    before = download(api, package_of(api, batch)["url"])

    control.retry(batch, actor=submitter)

    assert download(api, package_of(api, batch)["url"]) == before
    states = [row["state"] for row in rows_of(unzipped(before)["manifest.csv"])]
    assert states == ["failed", "succeeded", "succeeded"]


def test_two_downloads_while_the_batch_runs_are_both_whole(api, submitter, host, in_small_steps):
    batch = make_batch(submitter, array="1-9", outputs=["o"])
    jobs, streams, received = host.take(9), [], []
    for _ in range(2):
        for job in (jobs.pop(0) for _ in range(3)):
            host.finish(job, {"o": b"result"})
        streams.append(api.get(url_of(batch, "outputs.zip")).streaming_content)
        received.append(next(streams[-1]))
    host.finish(jobs[0], {"o": b"late"})

    whole = [start + b"".join(rest) for start, rest in zip(received, streams, strict=True)]

    assert [len(unzipped(data)) for data in whole] == [3 + 1, 6 + 1]


def test_a_batch_deleted_during_a_download_breaks_it_and_gives_no_short_zip(
    submitter, host, in_small_steps
):
    make_batch(submitter, array="1-5", outputs=["o"])
    host.run_all(lambda job: {"outputs": {"o": noise(BIG)}})
    stream = zips.of_everything(Batch.objects.get())
    next(stream)

    deleting.delete(Batch.objects.get())
    settle()

    with pytest.raises(NotFound):
        list(stream)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("route", ["outputs.zip", "packages/1.zip", "results.csv"])
def test_a_slow_reader_holds_nothing_of_the_database(api, batch, in_small_steps, route):
    def holds_something():
        if connection.vendor == "postgresql":
            return connection.connection is not None
        # A checkpoint is refused to a connection that has a statement open.
        return connection.cursor().execute("PRAGMA wal_checkpoint").fetchone()[0] != 0

    held = [holds_something() for _ in api.get(url_of(batch, route)).streaming_content]

    assert set(held) == {False}


def test_jobs_with_many_files_are_read_a_few_at_a_time(api, batch, monkeypatch):
    whole = download(api, package_of(api, batch)["url"])
    monkeypatch.setattr(results, "PORTION_FILES", 5)

    first = api.get(url_of(batch, "results/")).json()
    second = api.get(first["next"]).json()

    assert [[job["name"] for job in page["results"]] for page in (first, second)] == [["1"], ["2"]]
    assert second["next"] is None
    assert download(api, package_of(api, batch)["url"]) == whole


def test_each_chunk_of_a_span_seeks_from_where_the_last_ended(batch):
    with CaptureQueriesContext(connection) as queries:
        list(sets.walk(results.ended(batch), "sequence", size=1))

    lower_bounds = [re.findall(r'"sequence" > (\d+)', query["sql"]) for query in queries]

    assert [bounds[0] for bounds in lower_bounds] == ["0", "1", "2"]


def test_logs_are_in_a_zip_when_asked_for_or_when_they_are_the_only_result(
    api, submitter, host, batch
):
    printing = make_batch(submitter)
    host.run_all(lambda job: {"stdout": b"42"})

    assert "1/stdout.txt" not in unzipped(download(api, url_of(batch, "outputs.zip")))
    assert "1/stdout.txt" in unzipped(download(api, url_of(batch, "outputs.zip?logs=true")))
    assert unzipped(download(api, url_of(printing, "outputs.zip")))["1/stdout.txt"] == b"42"


@pytest.mark.parametrize(
    ("name", "disposition"),
    [
        ("page.html", 'attachment; filename="page.html"'),
        ('a"; inline; x=".svg', 'attachment; filename="a\\"; inline; x=\\".svg"'),
        ("Größe\x85.html", "attachment; filename*=utf-8''Gr%C3%B6%C3%9Fe%C2%85.html"),
    ],
)
def test_an_output_is_never_served_as_a_live_page(api, submitter, host, name, disposition):
    batch = make_batch(submitter, outputs=["*"])
    host.run_all(lambda job: {"outputs": {name: b"<script>alert(1)</script>"}})

    response = api.get(file_of(api, batch, name), headers={"Accept": "text/html"})

    assert response["Content-Type"] == "application/octet-stream"
    assert response["Content-Disposition"] == disposition
    assert response["X-Content-Type-Options"] == "nosniff"
    assert response["Content-Security-Policy"].startswith("sandbox")


def test_a_batchs_name_cannot_add_a_header(api, batch):
    Batch.objects.update(name='x"\r\nSet-Cookie: a=b')

    response = api.get(url_of(batch, "outputs.zip"))

    filename = f"x-set-cookie-ab-{batch.pk}-outputs.zip"
    assert response["Content-Disposition"] == f'attachment; filename="{filename}"'
