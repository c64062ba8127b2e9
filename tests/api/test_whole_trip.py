import csv
import io
import zipfile

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.api.calls import download
from tests.factories import settle


def test_one_multipart_request_submits_and_the_results_come_back(api, host):
    form = {
        "command": "python3 fit.py --alpha {alpha}",
        "files": SimpleUploadedFile("fit.py", b"print(1)\n"),
        "table": SimpleUploadedFile("runs.csv", b"name,alpha\nlow,007\nhigh,$(id)\n"),
        "outputs": "fit.json",
    }
    batch = api.post("/api/v1/batches/", form).json()
    url = f"/api/v1/batches/{batch['id']}/"

    work = host.run_all(lambda job: {"outputs": {"fit.json": b'{"score": 0.50}'}})
    settle()

    assert [job.command[-1] for job in work] == ["007", "$(id)"]
    assert api.get(url).json()["state"] == "finished"
    rows = list(csv.DictReader(io.StringIO(download(api, f"{url}results.csv").decode())))
    assert [(row["job"], row["alpha"], row["score"]) for row in rows] == [
        ("low", "007", "0.50"),
        ("high", "$(id)", "0.50"),
    ]
    [package] = api.get(f"{url}packages/").json()["results"]
    for address in (f"{url}outputs.zip", package["url"]):
        archive = zipfile.ZipFile(io.BytesIO(download(api, address)))
        assert archive.namelist() == ["low/fit.json", "high/fit.json", "manifest.csv"]
        assert archive.read("low/fit.json") == b'{"score": 0.50}'
    feed = api.get(f"{url}results/?content=true").json()["results"]
    assert [result["files"][0]["content"] for result in feed] == ["eyJzY29yZSI6IDAuNTB9"] * 2
    assert api.get(f"{url}jobs/low/").json()["attempts"][0]["host"] == "lab-1"
    assert api.delete(url).status_code == 204
    settle()
    assert api.get("/api/v1/me/").json()["used_bytes"] == 0
