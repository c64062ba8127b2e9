"""A stage of a pipeline under each runner that isolates it."""

from contextlib import closing

import pytest

from batchyard.agent.cache import LINK_BYTES
from batchyard.wire import Outcome
from tests.agent.test_datasets import offered
from tests.e2e.site import wait_for
from tests.runners.harness import PROGRAM_OF, need
from tests.stages.conductor import Host, Pipeline


@pytest.mark.parametrize("runner", ["sandbox", "podman", "apptainer"])
def test_items_pass_through_streams_and_pipes_across_a_save_and_a_new_run(
    runner, image_for, tmp_path, monkeypatch
):
    need(PROGRAM_OF[runner])
    monkeypatch.setenv("BATCHYARD_RUNNERS", runner)
    isolated = image_for(runner) | {"own_command": True}
    with closing(Host(tmp_path, "--allow-scripts")) as host, closing(Pipeline(host)) as pipeline:
        script = f"echo 1; echo a > side; until [ -e {tmp_path}/go ]; do sleep 0.01; done; echo 2"
        source = pipeline.stage(script, own_command=False)
        script = 'pwd >&2; while read -r n; do echo "$n$(cat db/dot)"; done; cat left > right'
        middle = pipeline.stage(script, datasets=[offered(host, {"dot": b"."})], **isolated)
        last = pipeline.stage("cat", own_command=False)
        source.to(middle).to(last)
        source.to(middle, "side", "left").to(last, "right")
        script = "trap 'echo bye; exit' TERM; echo hello; while :; do sleep 0.1; done"
        pipeline.stage(script, live=True, **isolated).to(last)
        pipeline.start()
        wait_for(lambda: last.taken == middle.taken == 2, "the lone items")

        pipeline.save()
        pipeline.again()
        (tmp_path / "go").touch()
        wait_for(lambda: source.status.done, "the source's end")
        pipeline.order(close=True)

        assert sorted(last.lines()) == ["1.", "2.", "a", "bye", "hello"]
        assert (middle.result(), middle.log) == (b"", "/job\n" * 2)


def test_a_program_cannot_leave_a_shared_input_unguarded_for_the_next(tmp_path, monkeypatch):
    need("bwrap")
    monkeypatch.setenv("BATCHYARD_RUNNERS", "sandbox")
    files, again = {"in/big": bytes(LINK_BYTES)}, "chmod 777 moved/big; echo >> moved/big"
    prelude = f"from batchyard.agent.runners import isolation; isolation.COPY_BYTES = {LINK_BYTES}"
    host = Host(tmp_path, "--allow-scripts", prelude=prelude)
    with closing(host), closing(Pipeline(host)) as pipeline:
        source = pipeline.stage("yes", own_command=False)
        for then in ("true", "ln -s moved in", "mkdir in; touch in/big"):
            script = (
                f"if [ -e moved ]; then {again}; exit 1; fi; mv in moved; {then}; cat > /dev/null"
            )
            source.to(pipeline.stage(script, files=files, own_command=True))
        pipeline.start()

        pipeline.order(save=1)

        for stage in pipeline.stages[1:]:
            assert stage.report.outcome is Outcome.NOT_STARTED
            assert stage.report.detail.startswith("in/big: the program has moved or replaced")
