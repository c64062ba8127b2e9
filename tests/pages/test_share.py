import re
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.pages.reading import words


def record(submitter, entitled, received, ago=timedelta()):
    submitter.share_samples.create(
        period=timezone.now() - ago, entitled=entitled * 3600, received=received * 3600
    )


def test_without_work_the_page_says_what_it_will_show(browser):
    assert "Nothing to show" in words(browser.get("/share/?span=nonsense"))


@pytest.mark.parametrize(
    ("received", "sentence"),
    [(0, "received 0% of"), (2000, "about what you were"), (3000, "more than you were")],
)
def test_a_sentence_compares_received_with_entitled(browser, submitter, received, sentence):
    record(submitter, 2000, received)

    text = words(browser.get("/share/"))

    assert sentence in text
    assert "Entitled to: 2,000 core-hours" in text


@pytest.mark.parametrize(("span", "hours"), [("3h", 1), ("day", 2), ("week", 3), ("month", 4)])
def test_a_span_counts_only_your_work_within_it(browser, submitter, outsider, span, hours):
    record(outsider, 50, 50)
    for ago in (0, 10, 100, 400):
        record(submitter, 1, 1, timedelta(hours=ago))

    assert f"Received: {hours} core-hours" in words(browser.get("/share/", {"span": span}))


@pytest.mark.parametrize("hours", [1e-9, 0.7, 1e7])
def test_the_chart_holds_a_bar_of_any_size(browser, submitter, hours):
    record(submitter, hours / 2, hours)

    [height] = re.findall(r'class="received"[^>]* height="([\d.]+)%"', browser.get("/share/").text)

    assert 0 <= float(height) <= 100
