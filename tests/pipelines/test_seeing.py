"""A pipeline on its page, by REST and in a terminal."""

import re

import pytest

from scheduler.batches import control
from scheduler.pipelines.models import Pipeline, Prediction
from scheduler.policy.placement.model import Limit, Term
from tests.factories import make_batch
from tests.pages.reading import queries, refreshes, words
from tests.pipelines import flowing, rigs


@pytest.fixture
def browser(client, submitter):
    client.force_login(submitter)
    return client


@pytest.fixture
def flow(submitter):
    return flowing.Flowing(submitter)


def route(batch):
    return f"/api/v1/batches/{batch.pk}/pipeline/"


def marked(page):
    """The text of the box or label that the wide drawing marks."""
    [found] = re.findall(r'(?s)<div class="[^"]*slowest".*?</foreignObject>', page.text)[:1]
    return " ".join(re.sub(r"<[^>]*>", " ", found).split())


def test_a_flowing_pipeline_shows_hosts_rates_bottleneck_and_save(browser, api, flow):
    batch = flow.measure().save().batch

    page, data = browser.get(batch.get_absolute_url()), api.get(route(batch)).json()

    assert marked(page) == "▲ detect camera-pc 25 items/s"
    for text in (
        "A pipeline of 4 stages flowing",
        "Measured throughput 25 items/s Predicted throughput 25 items/s from each item's",
        "1,200 items are saved.",
        "7.5 MB/s",
        "bottleneck “detect” keeps its CPUs busy.",
        "denoise running camera-pc 25 0.40 0% 60%",
    ):
        assert text in words(page)
    assert refreshes(page)
    assert "jobs succeeded" not in words(page) + words(browser.get("/"))
    assert (data["state"], data["saves"], data["saved_items"], data["parts"]) == (
        "flowing", 1, 1200, 1,
    )  # fmt: skip
    assert data["measured_rate"] == data["predicted_rate"] == pytest.approx(25)
    assert [stage["rate"] for stage in data["stages"]] == [25, 25, 25, 50]
    assert data["edges"][0] == {
        **{"source": "capture", "target": "denoise", "source_pipe": "", "target_pipe": ""},
        **{"rate": 25, "bytes_per_second": 7_500_000},
    }
    assert [data["bottleneck"][key] for key in ("limit", "stage", "edge")] == [
        "stage", "detect", None,
    ]  # fmt: skip


def test_a_full_link_is_marked_on_its_edge(browser, api, flow):
    batch = flow.measure().batch
    term = Term(0.04, Limit.SENDING, flow.host.row.pk, stage=0, edge=0)
    (pipeline := Pipeline.objects.get()).prediction = Prediction(25, term)
    pipeline.save()

    page = browser.get(batch.get_absolute_url())

    assert marked(page) == "▲7.5 MB/s"
    assert "The link from camera-pc is full, mostly with items from “capture” to" in words(page)
    assert api.get(route(batch)).json()["bottleneck"]["edge"]["target"] == "denoise"


def test_a_source_that_goes_by_a_clock_is_the_bottleneck_whatever_the_model_says(api, flow):
    batch = flow.measure(cores=(0.01, 0.05, 0.1, 0.01), waiting=(0, 0.9, 0.9, 0.9)).batch

    data = api.get(route(batch)).json()

    assert data["predicted_rate"] == pytest.approx(250)
    assert (data["bottleneck"]["limit"], data["bottleneck"]["stage"]) == ("program", "capture")


def test_an_ended_pipeline_keeps_its_hosts_and_mean_rates(browser, flow):
    page = browser.get(flow.measure().save().finish().batch.get_absolute_url())

    assert "Mean throughput 25 items/s" in words(page)
    assert marked(page) == "▲ detect camera-pc 25 items/s"
    assert 'id="close"' not in page.text
    assert 'id="charts"' not in page.text


def test_a_failed_pipeline_points_to_the_stage_at_fault(browser, api, submitter):
    rig = rigs.Rig(items=1000).add("lab-1", cpus=3)
    batch = rigs.make_pipeline(submitter)
    for _ in range(3):
        rig.start(batch)
        rig.step()
        rig.workers["work"].crash()
    rig.finish(batch)

    page = words(browser.get(batch.get_absolute_url()))

    assert "read lab-1 stopped work lab-1 failed record lab-1 stopped" in page
    assert "Mean throughput —" in page
    causes = api.get(f"/api/v1/batches/{batch.pk}/failures/").json()["results"]
    assert [(cause["sample"], cause["count"]) for cause in causes] == [("work", 1), ("read", 2)]


def test_a_pipeline_between_runs_shows_no_stale_rate(api, flow):
    flow.measure().say(1, cut_off=[0])

    data = api.get(route(flow.batch)).json()

    assert data["measured_rate"] is None
    assert {each["rate"] for each in data["stages"] + data["edges"]} == {None}


def test_a_pipeline_with_no_hosts_is_drawn_all_the_same(browser, api, submitter):
    batch = flowing.submit(submitter)

    assert "4 stages waiting for hosts" in words(browser.get(batch.get_absolute_url()))
    control.pause(batch, actor=submitter)
    data = api.get(route(batch)).json()
    assert (data["state"], data["bottleneck"], data["stages"][0]["host"]) == ("paused", None, None)


def test_the_close_button_asks_first_and_then_ends_the_sources(browser, flow):
    page = flow.batch.get_absolute_url()
    assert f'href="{page}close/"' in browser.get(page).text
    assert "Its sources end for good." in words(browser.get(f"{page}close/"))
    assert "close it instead" in words(browser.get(f"{page}cancel/"))
    assert not flow.say(0).close

    after = browser.post(f"{page}close/", follow=True)

    assert flow.say(0).close
    assert "flowing closing" in words(after)
    assert f'href="{page}close/"' not in after.text


def test_another_batch_has_no_pipeline(api, submitter):
    batch = make_batch(submitter)

    assert api.get(route(batch)).json()["code"] == "no_pipeline"
    assert api.get(f"/api/v1/batches/{batch.pk}/").json()["is_pipeline"] is False


def test_queries_do_not_grow_with_the_stages(browser, api, submitter):
    names = [f"s{number}" for number in range(12)]
    batches = [
        flowing.submit(submitter),
        flowing.submit(submitter, names, [(0, n) for n in range(1, 12)]),
    ]
    for batch in batches:
        control.pause(batch, actor=submitter)
    flow = flowing.Flowing(submitter).measure()
    api.get(route(flow.batch))
    browser.get(batches[0].get_absolute_url())

    assert [queries(api, route(batch)) for batch in (flow.batch, *batches)] == [5, 5, 5]
    assert len({queries(browser, batch.get_absolute_url()) for batch in batches}) == 1
    assert queries(browser, flow.batch.get_absolute_url()) == 17
