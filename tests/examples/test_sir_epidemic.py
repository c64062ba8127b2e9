"""The integrator is held to the SIR model's closed forms."""

import json
from math import exp, log
from xml.etree import ElementTree

import pytest

from batchyard.hooks import Job, Reject
from portal import examples

FOLDER = examples.SIR_EPIDEMIC


@pytest.fixture
def simulate(example, tmp_path):
    def run(**params):
        job = Job("run", example.defaults | params, workdir=tmp_path)
        example.hooks.prepare_job(job)
        outputs = example.run(job)
        return json.loads(outputs["summary.json"].read_text()) | {"plot": outputs["curve.svg"]}

    return run


@pytest.mark.parametrize(("r0", "infectious_days"), [(1.5, 3), (2.5, 7), (15, 0.5)])
def test_peak_and_final_size_match_theory(simulate, r0, infectious_days):
    summary = simulate(r0=r0, infectious_days=infectious_days, infected=1, days=300)

    peak = 1 - (1 + log(r0)) / r0
    assert summary["peak_infected"] == pytest.approx(1_000_000 * peak, rel=1e-4)
    attack_rate = summary["attack_rate"]
    assert attack_rate == pytest.approx(1 - exp(-r0 * attack_rate), abs=1e-4)
    assert attack_rate > peak


def test_without_transmission_cases_decay_exponentially(simulate):
    summary = simulate(r0=0, infected=100_000, infectious_days=5, days=10)

    assert summary["infected_at_end"] == round(100_000 * exp(-2))
    assert summary["total_infected"] == 100_000


def test_herd_immunity_stops_the_outbreak(simulate):
    summary = simulate(r0=2.5, vaccinated=0.8, infected=10)

    assert summary["peak_day"] == 0
    assert summary["total_infected"] == 20  # Each case infects half a person: 10 / (1 - 0.5).


def test_plot_is_a_small_svg_with_three_curves(simulate):
    plot = simulate()["plot"]

    assert len(ElementTree.parse(plot).findall("{*}polyline")) == 3
    assert plot.stat().st_size < 30_000


def test_more_cases_than_people_fails_the_job_with_the_cause(simulate):
    with pytest.raises(Reject, match="60 infected and 50 immune are more than the population"):
        simulate(population=100, infected=60, vaccinated=0.5)
