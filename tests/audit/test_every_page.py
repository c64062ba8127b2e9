"""Every page in Chromium: axe-core in light and dark, and a phone's width in long languages.

It takes minutes, so `make test` leaves it out: run `make test T=tests/audit`.
With SCREENSHOTS set to a folder, it also saves a picture of each page there.
"""

import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.test import Client

from tests import chromium, crawling, showcase

pytestmark = pytest.mark.timeout(900)

PHONE, DESK = {"width": 375, "height": 700}, {"width": 1200, "height": 700}
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture
def tour(live_server, transactional_db):
    """For each reader, their session and the pages that they can reach."""
    stops, seen = [], set()
    for account, starts in showcase.build().items():
        client = Client()
        if account:
            client.force_login(account)
        crawled = crawling.crawl(lambda address, c=client: c.get(address, follow=True), starts)
        pages = [a for a, _ in crawled if a in starts or crawling.shape(a) not in seen]
        seen |= set(map(crawling.shape, pages))
        cookies = [
            {"name": name, "value": morsel.value, "url": live_server.url}
            for name, morsel in client.cookies.items()
        ]
        stops.append(SimpleNamespace(who=str(account or "visitor"), cookies=cookies, pages=pages))
    return stops


def visits(tour, url, label, **options):
    """Open each page, and yield it with its name and what went wrong in its console."""
    with chromium.launched() as browser:
        for stop in tour:
            with browser.new_context(base_url=url, **options) as context:
                context.add_cookies(stop.cookies)
                page, errors = context.new_page(), []
                page.on("pageerror", lambda error, errors=errors: errors.append(str(error)))
                for address in stop.pages:
                    page.goto(address)
                    if folder := os.environ.get("SCREENSHOTS"):
                        name = re.sub(r"\W+", "-", f"{label} {stop.who} {address}")
                        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
                    yield f"{stop.who} {address}", page, errors
                    errors.clear()


def serious(page, **options):
    found = Axe().run(page, options={"resultTypes": ["violations"]} | options).response
    return [
        f"{violation['id']}: {violation['nodes'][0]['html'][:150]}"
        for violation in found["violations"]
        if violation["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize(
    ("colours", "rules"),
    [("light", {}), ("dark", {"runOnly": ["cat.color"]})],
    ids=["light", "dark"],
)
def test_axe_finds_nothing_serious(tour, live_server, colours, rules):
    pages = visits(tour, live_server.url, colours, color_scheme=colours, viewport=DESK)

    faults = {
        name: found for name, page, errors in pages if (found := serious(page, **rules) + errors)
    }

    assert faults == {}


@pytest.mark.parametrize("language", ["de", "ar"])
def test_every_page_fits_a_phone(tour, live_server, language):
    pages = visits(tour, live_server.url, language, locale=language, viewport=PHONE)
    scrolling = {"runOnly": ["scrollable-region-focusable"]}

    faults = {
        name: found
        for name, page, _errors in pages
        if (found := page.evaluate(OVERFLOW) or serious(page, **scrolling))
    }

    assert faults == {}
