import io
import zipfile

import pytest

from scheduler.packages import results
from tests.factories import make_batch, settle
from tests.pages.reading import words


@pytest.fixture
def batch(submitter, host):
    """Half done."""
    batch = make_batch(submitter, array="1-2", outputs=["out.txt"])
    host.finish(host.take()[0], {"out.txt": b"42"}, stdout=b"hello")
    return batch


def names_in(response):
    return set(zipfile.ZipFile(io.BytesIO(response.getvalue())).namelist())


def test_zip_has_logs_only_when_asked(browser, batch):
    address = f"/batches/{batch.pk}/outputs.zip"

    assert names_in(browser.get(address)) == {"1/out.txt", "manifest.csv"}
    assert "1/stdout.txt" in names_in(browser.get(address, {"logs": 1}))


def test_table_has_the_mark_that_excel_needs(browser, batch):
    assert browser.get(f"/batches/{batch.pk}/results.csv").getvalue().startswith(b"\xef\xbb\xbf")


def test_package_now_makes_one_package_of_what_is_new(browser, batch):
    packages = f"/batches/{batch.pk}/packages/"

    assert "Packaging…" in words(browser.post(packages, follow=True))
    settle(batch)

    assert "1/out.txt" in names_in(browser.get(f"{packages}1.zip"))
    assert "in a package already" in words(browser.post(packages, follow=True))


@pytest.mark.parametrize(
    ("name", "content_type"),
    [
        ("page.html", "application/octet-stream"),
        ("plot.svg", "image/svg+xml"),
        ("plot.PNG", "image/png"),
    ],
)
def test_output_is_never_served_as_a_live_page(browser, submitter, host, name, content_type):
    batch = make_batch(submitter, outputs=[name])
    host.finish(host.take()[0], {name: b"<script>alert(1)</script>"})

    response = browser.get(f"/batches/{batch.pk}/files/{results.outputs_of(batch).get().pk}/")

    assert response["Content-Type"] == content_type
    assert response["Content-Disposition"].startswith("attachment")
    assert response["Content-Security-Policy"].startswith("sandbox")
    assert response["X-Content-Type-Options"] == "nosniff"
