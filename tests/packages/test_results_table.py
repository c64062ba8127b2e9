import json

import pytest

from scheduler.packages import spreadsheet
from tests.api.calls import BIG, download, rows_of, unzipped, url_of
from tests.factories import make_batch

STATUS = ["state", "exit_code", "host", "sent_at", "ended_at", "run_seconds", "reason"]


def table(api, batch):
    return rows_of(download(api, url_of(batch, "results.csv")))


def test_every_job_has_a_row_even_before_it_has_one_in_the_database(api, submitter, host):
    batch = make_batch(submitter, array="1-600", grid={"seed": [1, 2]})
    host.finish(host.take()[0])

    rows = table(api, batch)

    assert batch.jobs.count() < len(rows) == 1200
    assert list(rows[0]) == ["job", "index", "seed", *STATUS]
    assert [rows[0][key] for key in ("state", "host", "run_seconds")] == [
        *("succeeded", "lab-1", "1.5")
    ]
    assert list(rows[-1].values())[:5] == ["600-2", "600", "2", "waiting", ""]


def test_a_failed_job_says_why(api, submitter, host):
    batch = make_batch(submitter)
    host.run_all(lambda job: {"exit_code": 3})

    [row] = table(api, batch)

    assert (row["state"], row["exit_code"]) == ("failed", "3")
    assert "status 3" in row["reason"]


def test_top_level_values_of_small_json_outputs_become_columns(api, submitter, host):
    batch = make_batch(submitter, array="1-6", outputs=["fit.json"])
    documents = [
        b'{"r2": 0.50, "ok": true, "none": null, "list": [1], "nested": {"a": 1}}',
        b'\xef\xbb\xbf{"r2": NaN, "note": "a,\\"b\\"\\n\\ud800"}',
        b"[1, 2]",
        b"not json \xff",
        b"[" * 9000,
        json.dumps({"large": "x" * BIG}).encode(),
    ]
    for job, document in zip(host.take(6), documents, strict=True):
        host.finish(job, {"fit.json": document})

    rows = table(api, batch)

    values = [dict(list(row.items())[2 + len(STATUS) :]) for row in rows]
    assert values[:2] == [
        {"r2": "0.50", "ok": "true", "none": "", "note": ""},
        {"r2": "NaN", "ok": "", "none": "", "note": 'a,"b"\n?'},
    ]
    assert [set(each.values()) for each in values[2:]] == [{""}] * 4


def test_no_two_columns_share_a_name(api, submitter, host):
    batch = make_batch(submitter, params={"state": "Ohio", "params.state": "p"}, outputs=["**"])
    outputs = {f"{folder}/x.json": b'{"n": "%s"}' % folder.encode() for folder in "abc"}
    outputs["d.json"] = b'{"state": "solid", "output.state": "o"}'
    host.run_all(lambda job: {"outputs": outputs})

    [row] = table(api, batch)

    assert (row["state"], row["params.state"], row["output.state"]) == (
        *("succeeded", "Ohio", "solid"),
    )
    assert (row["n"], row["b/x.n"], row["c/x.n"]) == ("a", "b", "c")
    assert {"p", "o"} <= set(row.values())


def test_no_name_parameter_or_value_runs_as_a_formula(api, submitter, host):
    jobs = [{"name": "=1+1", "params": {"@p": "+cmd|x"}}]
    batch = make_batch(submitter, jobs=jobs, outputs=["o.json"])
    host.run_all(lambda job: {"outputs": {"o.json": b'{"=k": "-2+3"}'}})

    [row] = table(api, batch)
    [listed] = rows_of(unzipped(download(api, url_of(batch, "outputs.zip")))["manifest.csv"])

    assert (row["job"], row["'@p"], row["'=k"]) == ("'=1+1", "'+cmd|x", "'-2+3")
    assert (listed["job"], listed["file"]) == ("'=1+1", "'=1+1/o.json")


@pytest.mark.parametrize("text", ["-1", "+0.5", "-1e-9", "a=b", "007"])
def test_numbers_and_plain_text_are_left_alone(text):
    assert spreadsheet.cell(text) == text


@pytest.mark.parametrize("text", [" =1", "\t1", "\n=1", "＝1", "-1-1"])
def test_a_disguised_formula_is_made_text(text):
    assert spreadsheet.cell(text) == f"'{text}"
