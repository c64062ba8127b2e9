"""What the pages say of a pipeline, beside its drawing."""

import pytest

from tests.pages.reading import words
from tests.pipelines import flowing


@pytest.fixture
def flow(client, submitter):
    client.force_login(submitter)
    return flowing.Flowing(submitter)


def test_a_pipeline_is_named_as_the_form_named_it(client, flow):
    for address in (flow.batch.get_absolute_url(), "/", "/batches/"):
        assert f"#{flow.batch.pk} · Your own pipeline ·" in words(client.get(address))


def test_no_stage_is_blamed_once_the_run_is_over(client, flow):
    page = flow.measure().batch.get_absolute_url()
    assert "keeps its CPUs busy" in words(client.get(page))

    flow.say(1, cut_off=[0])

    assert "keeps its CPUs busy" not in words(client.get(page))
