"""Files, names and values survive the trip to a host and back."""

import json
import random
import zipfile
from pathlib import Path

import pytest
from tusclient.client import TusClient

MB = 1_000_000


@pytest.fixture
def big(live):
    """A file too big to ride in a request, and unlike any that the server has."""
    path = Path("big.bin").absolute()
    path.write_bytes(random.Random(str(path)).randbytes(20 * MB))
    return path


def test_project_folder_goes_up_and_a_results_folder_comes_back(cli):
    Path("project/data/deep").mkdir(parents=True)
    Path("project/data/deep/input.txt").write_text("payload")
    Path("project/helper").write_text("#!/bin/sh\ncat project/data/deep/input.txt\n")
    Path("project/helper").chmod(0o755)
    Path("project/run.sh").write_text("mkdir results/plots; project/helper > results/plots/a.txt")

    cli(
        "submit",
        "--file",
        "project",
        "--output",
        "results/",
        "--wait",
        "--",
        "sh",
        "project/run.sh",
    )
    cli("fetch", "last", "back")

    assert Path("back/1/results/plots/a.txt").read_text() == "payload"


def test_names_with_spaces_and_accents_survive(cli):
    names = ["run 1.dat", "Größe.txt", "данные 数据.txt"]
    Path("in").mkdir()
    for name in names:
        Path("in", name).write_text(name)

    flags = ["--each", "*", "--output", "{input}.copy", "--wait"]
    cli("submit", *flags, "--", "cp", "{input}", "{input}.copy", cwd="in")
    cli("fetch", "last", "back")

    assert [Path("back", name, f"{name}.copy").read_text() for name in names] == names


def test_values_reach_the_job_as_text_and_never_meet_a_shell(sdk):
    values = ["; rm x", "$(id)", "`id` && *", "007", "0.10", "a 'b' {c}"]
    Path("runs.csv").write_text("value\n" + "\n".join(values), "utf-8")

    batch = sdk.submit(command=["printf", "%s", "{value}"], table="runs.csv")

    assert sorted(result.stdout for result in batch.as_completed()) == sorted(values)


def test_big_file_goes_up_and_comes_back_whole(cli, big):
    cli("submit", "--file", big.name, "--output", "copy", "--wait", "--", "cp", big.name, "copy")
    cli("fetch", "last", "back")

    assert Path("back/1/copy").read_bytes() == big.read_bytes()


def test_third_party_tus_client_resumes_a_cut_upload(live, sdk, big):
    headers = {"Authorization": f"Bearer {live.token}"}
    tus = TusClient(f"{live.url}/api/v1/uploads/", headers)
    with big.open("rb") as file:
        cut = tus.uploader(file_stream=file, chunk_size=2 * MB, metadata={"filename": big.name})
        cut.upload(stop_at=8 * MB)
        resumed = tus.uploader(file_stream=file, chunk_size=5 * MB, url=cut.url)
        assert resumed.offset == 8 * MB
        resumed.upload()

    files = [{"name": "sent", "upload": cut.url}]
    [result] = sdk.submit(command="cp sent copy", files=files, outputs="copy").as_completed()

    assert result.read("copy") == big.read_bytes()


def test_zip_becomes_a_job_for_each_file_and_comes_back_as_a_package(live, cli):
    texts = {f"sample-{number}.txt": f"text {number}" for number in range(5)}
    with zipfile.ZipFile("samples.zip", "w") as archive:
        for name, text in texts.items():
            archive.writestr(name, text)

    cli(
        "submit", "--each", "samples.zip", "--output", "out", "--wait", "--", "cp", "{input}", "out"
    )
    live.manage("package")
    listed = json.loads(cli("packages", "last", "--download", "zips", "--json").stdout)

    [package] = listed["results"]
    with zipfile.ZipFile(package["path"]) as archive:
        assert {name: archive.read(f"{name}/out").decode() for name in texts} == texts
        assert archive.read("manifest.csv").count(b"succeeded") >= 5
