"""What the command line and the SDK make of steps and datasets."""

import pytest

from batchyard.cli import printers
from tests.client.loopback import a_batch, a_preview, page


def test_status_of_the_last_batch_names_what_a_list_leaves_out(cli, server):
    server.on("GET", "batches/", page(a_batch(chain=[], datasets=None)))
    server.on("GET", "batches/7/", a_batch("finished", chain=[], datasets=[{"full_name": "db@3"}]))

    assert "datasets   db@3" in cli("status", "last").out


@pytest.mark.parametrize(("jobs", "size"), [(0, ""), (2, ": 2 jobs")])
def test_a_submitted_step_says_what_it_waits_for(jobs, size):
    step = a_batch(counts={"waiting": jobs}, reason="It waits.", reason_code="step_waits")

    assert printers.accepted(step) == f"Submitted batch 7 “fits”{size}. It waits."


def test_no_earlier_batch_is_dropped_on_the_way_to_the_server(cli, sdk, server):
    server.on("POST", "batches/preview/", a_preview())
    server.on("GET", "batches/7/", a_batch())

    cli("submit", "--dry-run", "--after", "6", "--", "true")
    cli("submit", "--dry-run", "--after", "6", "--after", "7", "--", "true")
    sdk.preview(command="true", after=[6, sdk.batch(7)])

    sent = [request.batch["after"] for request in server.seen("POST", "batches/preview/")]
    assert sent == ["6", ["6", "7"], [6, 7]]


@pytest.mark.parametrize(
    ("numbers", "flags", "query", "said"),
    [
        ([3, 2, 1], ["db", "--old"], {"old": "true"}, "Deleted db@1, db@2."),
        ([3], ["db", "--old"], {"old": "true"}, "db has no old version, so nothing was deleted."),
        ([], ["db", "--force"], {"force": "true"}, "Deleted the unfinished upload of db."),
    ],
)
def test_deleting_is_one_request_and_says_what_went(cli, server, numbers, flags, query, said):
    versions = [{"number": number} for number in numbers]
    server.on("GET", "datasets/", page({"id": 4, "full_name": "db", "versions": versions}))
    server.on("DELETE", "datasets/4/", (204, b"", {}))

    assert cli("dataset", "delete", "--yes", *flags).out == f"{said}\n"
    assert [request.query for request in server.seen("DELETE", "datasets/4/")] == [query]
