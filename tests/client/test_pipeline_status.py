import pytest

from tests.client.loopback import a_batch, problem

EDGE = {"source": "read", "target": "detect", "rate": 24.96, "bytes_per_second": 7_500_000}
PIPELINE = {
    **{"state": "flowing", "closing": False, "run": 1},
    **{"measured_rate": 24.96, "predicted_rate": 1300},
    **{"save_every": 600, "saves": 0, "saved_at": None, "saved_items": 0},
    "bottleneck": {"limit": "sending", "stage": "read", "edge": EDGE, "advice": "A link is full."},
    "stages": [
        {"name": "read", "state": "running", "host": "cam\x1b[2J", "rate": 24.96, "cores": 0.1},
        {"name": "detect", "state": "running", "host": "lab-1", "rate": None, "cores": None},
    ],
    "edges": [EDGE],
}


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("batchyard.cli.pipelines.LOOK_SECONDS", 0)


def test_status_lists_stages_and_edges_and_marks_the_bottleneck(cli, server):
    server.on("GET", "batches/7/", a_batch(is_pipeline=True))
    server.on("GET", "batches/7/pipeline/", PIPELINE)

    lines = [" ".join(line.split()) for line in cli("status", "7").out.splitlines()]

    assert lines[lines.index("pipeline flowing") + 1 :] == [
        "throughput 25 items/s measured, 1,300 items/s predicted",
        "last save none yet; it saves every 10m00s",
        "bottleneck A link is full.",
        "",
        "STAGE STATE HOST ITEMS/S CPUS",
        "read running cam\\x1b[2J 25 0.10",
        "detect running lab-1",
        "",
        "FROM TO ITEMS/S BYTES/S",
        "read detect 25 7.5 MB <- bottleneck",
    ]


@pytest.mark.parametrize("is_pipeline", [True, False])
def test_close_says_that_a_pipelines_sources_will_end(cli, server, is_pipeline):
    batch = a_batch(is_pipeline=is_pipeline, state="active", finished_at=None)
    server.on("GET", "batches/7/", batch)
    server.on("POST", "batches/7/close/", batch)

    assert ("Its sources were told to end." in cli("close", "7").out) == is_pipeline


def test_wait_tells_once_of_each_run_bottleneck_and_save(cli, server):
    saved = PIPELINE | {"saves": 1, "saved_items": 1200}
    answers = [PIPELINE, problem(404, "not_found"), saved, saved, saved | {"run": 2}]
    ended = a_batch("finished", {"succeeded": 2}, is_pipeline=True)
    server.on("GET", "batches/7/", *[a_batch(is_pipeline=True)] * 7, ended)
    server.on("GET", "batches/7/pipeline/", *answers)

    result = cli("wait", "7")

    assert result.code == 0
    assert result.err.splitlines() == [
        "It is flowing: read on cam\\x1b[2J, detect on lab-1.",
        "25 items/s measured, 1,300 items/s predicted. A link is full.",
        "Saved the results of 1,200 items.",
        "It is flowing again: read on cam\\x1b[2J, detect on lab-1.",
        "25 items/s measured, 1,300 items/s predicted. A link is full.",
    ]
