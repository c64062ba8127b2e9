import os

import pytest

from batchyard import BatchyardError, Unreachable, WaitTimeout
from batchyard.names import FETCH_MARKER
from tests.client.loopback import HANG_UP, INNER, a_batch, a_file, a_job, page

CONTENT = bytes(range(256)) * 4000


@pytest.fixture
def batch(sdk, server):
    server.on("GET", "batches/7/", a_batch("finished", {"succeeded": 1}))
    server.on("GET", "batches/7/results.csv", b"name\na\n")
    return sdk.batch(7)


def has_results(server, *files, name="a"):
    server.on("GET", "batches/7/results/", page(a_job(name, sequence=1, files=list(files))))


def cut_short(request):
    return 200, CONTENT[:600_000], {"Content-Length": len(CONTENT)}


def the_rest(request):
    start = int(request.headers["Range"].removeprefix("bytes=").rstrip("-"))
    return 206, CONTENT[start:], {}


def tree(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and p.name != FETCH_MARKER)
    return {str(p.relative_to(folder)): p.read_bytes() for p in files}


def test_fetch_writes_outputs_both_logs_and_the_summary(batch, server, project):
    log = a_file("stdout", b"hi", kind="stdout", path="stdout.txt")
    has_results(server, a_file("bin/Größe 1", b"#!", executable=True), log)

    batch.fetch("out")

    assert tree(project / "out") == {
        "a/bin/Größe 1": b"#!",
        "a/stdout.txt": b"hi",
        "a/stderr.txt": b"",
        "results.csv": b"name\na\n",
    }
    assert os.access("out/a/bin/Größe 1", os.X_OK)


def test_second_fetch_takes_only_what_differs(batch, server, write):
    has_results(server, a_file("big", CONTENT, inline=False), a_file("small", b"good"))
    server.on("GET", "files/1", CONTENT)
    batch.fetch("out")
    spoilt = write("out/a/small", b"oops")

    fetched = batch.fetch("out")

    assert (fetched.new_files, fetched.replaced_files, spoilt.read_bytes()) == (0, 1, b"good")
    assert len(server.seen("GET", "files/1")) == 1


def test_folder_of_another_batch_is_overwritten_only_by_force(batch, server, cli, project):
    has_results(server, a_file("fit", b"seven"))
    batch.fetch("out")
    files = [a_file("fit", b"eight")]
    server.on("GET", "batches/8/", a_batch("finished", {"succeeded": 1}) | {"id": 8})
    server.on("GET", "batches/8/results/", page(a_job("a", sequence=1, files=files)))
    server.on("GET", "batches/8/results.csv", b"name\na\n")

    refused = cli("fetch", "8", "out")
    assert (refused.code, (project / "out/a/fit").read_bytes()) == (1, b"seven")
    assert "results of batch 7" in refused.err

    assert "Replaced 1 file" in cli("fetch", "8", "out", "--force").out
    assert (cli("fetch", "8", "out").code, cli("fetch", "7", "out").code) == (0, 1)


def test_same_id_on_another_portal_is_another_batch(batch, write):
    write(f"out/{FETCH_MARKER}", '{"url": "https://other.example", "batch": 7}')

    with pytest.raises(BatchyardError, match="batch 7 at https://other"):
        batch.fetch("out")


def test_fetch_of_a_rejected_batch_says_why_and_writes_nothing(server, cli, project):
    server.on("GET", "batches/7/", a_batch("rejected", reason="Not FASTA."))

    run = cli("fetch", "7", "out")

    assert (run.code, (project / "out").exists()) == (1, False)
    assert "Not FASTA." in run.err


@pytest.mark.parametrize("second", [the_rest, CONTENT], ids=["by range", "range ignored"])
def test_download_that_is_cut_still_arrives_whole(batch, server, project, second):
    has_results(server, a_file("big", CONTENT, inline=False))
    server.on("GET", "files/1", cut_short, second)

    batch.fetch("out")

    assert (project / "out/a/big").read_bytes() == CONTENT
    assert len(server.seen("GET", "files/1")) == 2


def test_next_run_resumes_a_package(batch, server, project, monkeypatch):
    monkeypatch.setattr("batchyard.sdk.patience.TRANSFER_SECONDS", 0)
    package = {"number": 2, "size": len(CONTENT), "url": INNER + "packages/9"}
    server.on("GET", "packages/9", cut_short, the_rest)
    with pytest.raises(Unreachable):
        batch.download_package(package, "zips")
    assert not list(project.glob("zips/*.zip"))

    batch.download_package(package, "zips")

    assert tree(project / "zips") == {"batch-7-package-2.zip": CONTENT}


def test_damaged_file_is_never_left_in_place(batch, server, project):
    has_results(server, a_file("big", b"good", inline=False))
    server.on("GET", "files/1", b"evil")

    with pytest.raises(BatchyardError, match="damaged"):
        batch.fetch("out")

    assert tree(project / "out").keys() <= {"a/stdout.txt", "a/stderr.txt"}


@pytest.mark.parametrize(("job", "path"), [("..", "x"), ("a", "../../x")])
def test_fetch_writes_nothing_outside_its_folder(batch, server, project, job, path):
    has_results(server, a_file(path, b"x"), name=job)

    with pytest.raises(BatchyardError, match="unsafe"):
        batch.fetch("out")

    assert not (project / "x").exists()


def test_as_completed_yields_each_result_once_across_pages_and_polls(batch, server):
    ended = [
        a_job(f"j{n}", sequence=n, files=[a_file("n.txt", str(n).encode())]) for n in (1, 2, 3)
    ]

    def results(request):
        visible = ended if len(server.seen("GET", "batches/7/")) > 2 else ended[:2]
        new = visible[int(request.query["after"]) :]
        return page(*new[:1], next=INNER + "more" if new[1:] else None)

    server.on("GET", "batches/7/", a_batch(), a_batch("finished"))
    server.on("GET", "batches/7/results/", results)

    seen = [(r.name, r.read_text("n.txt"), r.stdout) for r in batch.as_completed()]

    assert seen == [("j1", "1", ""), ("j2", "2", ""), ("j3", "3", "")]


def test_as_completed_does_not_pass_over_a_rejection(batch, server):
    server.on("GET", "batches/7/", a_batch("rejected", reason="Not FASTA."))
    server.on("GET", "batches/7/results/", page())

    with pytest.raises(BatchyardError, match="Not FASTA"):
        list(batch.as_completed())


def test_wait_rides_out_a_restart(batch, server):
    down = [HANG_UP, HANG_UP, (502, b"<h1>Bad Gateway</h1>", {})]
    server.on("GET", "batches/7/", a_batch(), *down, a_batch("finished", {"succeeded": 2}))

    assert batch.wait().ok
    assert batch.counts["total"] == 2


@pytest.mark.parametrize("reply", [a_batch(), HANG_UP], ids=["running", "server down"])
def test_wait_gives_up_at_its_timeout(batch, server, reply):
    server.on("GET", "batches/7/", reply)

    with pytest.raises(WaitTimeout, match="carries on"):
        batch.wait(timeout=0.02)
