"""A dataset under each runner that isolates a job, through a real agent."""

import pytest

from tests.agent.test_datasets import offered
from tests.e2e.site import wait_for
from tests.runners.harness import PROGRAM_OF, need

SCRIPT = """
    db/bin/go.sh > out; cat other/a >> out
    for try in 'chmod u+w db/a' 'touch db/new' 'rm db/a' 'mv db gone' 'echo x > db/a'; do
        sh -c "$try" 2>/dev/null && echo "$try" >> out
    done; cat db/a >> out
"""


@pytest.mark.parametrize("runner", ["sandbox", "podman", "apptainer", "qemu"])
def test_job_reads_its_datasets_and_cannot_change_them(
    runner, server, agents, image_for, tmp_path_factory, monkeypatch
):
    need(PROGRAM_OF[runner])
    monkeypatch.setenv("BATCHYARD_RUNNERS", runner)
    image = image_for(runner)
    (copy := tmp_path_factory.mktemp("copy")).joinpath("a").write_bytes(b"local\n")
    agent = agents.start("--allow-scripts", "--no-kvm", "--dataset", f"other={copy}")
    datasets = [
        offered(server, {"a": b"sound\n", "bin/go.sh": b"#!/bin/sh\necho ran\n"}),
        offered(server, {"a": b"local\n"}, "other"),
    ]

    attempt = server.add(SCRIPT, outputs=["**"], datasets=datasets, own_command=True, **image)
    wait_for(lambda: attempt in server.reports, "the report")

    assert server.files(server.report(attempt)).get("out") == b"ran\nlocal\nsound\n"
    assert [file.name for file in server.report(attempt).files if file.name] == ["out"]
    agent.terminate()
    agent.wait()
