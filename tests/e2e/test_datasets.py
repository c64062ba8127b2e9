"""Datasets on a running site: the guide followed to the letter, the SDK and the browser."""

import os
from pathlib import Path

import pytest

from batchyard.sdk import BatchyardError, datasets
from tests.e2e.site import wait_for
from tests.e2e.test_browser import chromium, page, write  # noqa: F401
from tests.guides import Guide


def printed(batch):
    [result] = batch.as_completed(60)
    assert result.ok, result.stderr
    return result.stdout


def test_the_guide(live, sdk, tmp_path):
    said = Guide("datasets.md").follow(live, live.token, tmp_path, "An example")

    assert "cat\ndog\noak\n" in said
    assert "Added words, version 2: 2 files, 16 B. Sent 1 file, 8 B." in said
    assert [version["number"] for version in sdk.datasets.get("words")["versions"]] == [2]
    assert [each["full_name"] for each in sdk.batch("last").data["datasets"]] == ["words@1"]


def test_an_upload_that_was_cut_goes_on_and_is_charged_once(sdk, monkeypatch):
    monkeypatch.setattr(datasets, "BUNDLE_FILES", 2)
    monkeypatch.setattr(datasets, "BUNDLE_BYTES", 50_000)
    for number in range(5):
        write(f"cut/Größe {number}/a.txt", f"small {number}")
    write("cut/big", os.urandom(60_000))
    write("cut/run", "#!/bin/sh\ncat cut/G*4/a.txt; wc -c < cut/big\n").chmod(0o755)
    size = sum(path.stat().st_size for path in Path("cut").rglob("*") if path.is_file())
    before = sdk.me()["used_bytes"]

    with monkeypatch.context() as patch:
        patch.setattr(datasets.Upload, "_patch", lambda *_: Path("cut/big/x").read_bytes())
        with pytest.raises(NotADirectoryError):
            sdk.datasets.add("cut", "cut")
    added = sdk.datasets.add("cut", "cut")

    assert (added["version"], added["sent_files"], sdk.me()["used_bytes"]) == (1, 1, before + size)
    assert printed(sdk.submit(command="cut/run", datasets="cut")) == "small 460000\n"
    for slip in ("", "cut@2/"):
        with pytest.raises(BatchyardError):
            sdk.datasets.delete(slip)
    assert sdk.datasets.delete("cut") == [1]
    with pytest.raises(BatchyardError, match="no dataset “cut”"):
        sdk.submit(command="true", datasets="cut")


def test_a_host_with_a_local_copy_gets_the_job_though_it_could_keep_no_download(live, sdk):
    folder = write("copy/a.txt", "local").parent
    sdk.datasets.add("copy", folder)
    flags = ("--dataset", f"copy={folder}", "--cache-size", "1B", "--app", "script")
    agent = live.start_agent(1, *flags, name="with-copy")
    try:
        agent.expect(sdk.datasets.get("copy")["versions"][0]["digest"][:12])
        keys = {"datasets": "copy", "require": 'host.name == "with-copy"'}
        assert printed(sdk.submit(command="readlink copy", **keys)) == f"{folder}\n"
    finally:
        agent.stop()


def test_a_folder_from_the_browser_reaches_a_job(page, sdk):  # noqa: F811
    write("reads/sub/small.txt", "small")
    folder = write("reads/resumed.bin", os.urandom(1_100_000)).parent
    page.goto("/datasets/new/")
    page.locator("input[webkitdirectory]").set_input_files(folder)
    page.get_by_label("Name").fill("my reads")
    page.get_by_role("button", name="Add dataset").click()
    page.get_by_text("Use up to 60 letters").wait_for()

    page.get_by_label("Name").fill("reads")
    page.get_by_role("button", name="Add dataset").click()
    page.get_by_role("cell", name="sub/small.txt").wait_for()
    page.goto("/batches/new/script/")
    page.get_by_role("checkbox", name="reads").check()
    page.get_by_label("Command").fill("cat reads/sub/small.txt")
    wait_for(lambda: "--dataset reads" in page.locator("#script-lines").inner_text())
    page.get_by_role("button", name="Submit batch").click()
    page.get_by_text("reads, version 1").wait_for()

    assert printed(sdk.batch("last")) == "small"
    assert [row for row in sdk.me()["usage"] if "resumed.bin" in row["name"]] == []
