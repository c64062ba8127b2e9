"""Every page in Chromium: axe-core in light and dark, and a phone's width in long languages.

It takes minutes, so `make test` leaves it out: run `make test T=tests/audit`.
With SCREENSHOTS set to a folder, it also saves a picture of each page there.
"""

import os
import re
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from tests import chromium, crawling, showcase

pytestmark = pytest.mark.timeout(1500)

PHONE, DESK = {"width": 375, "height": 700}, {"width": 1200, "height": 700}
LAPTOP = {"width": 992, "height": 700}
COLOUR_RULES = ["color-contrast", "link-in-text-block"]  # Of those that axe runs by default.
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
SCROLLS = """[...document.querySelectorAll("body *")].some(each =>
    (each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight) &&
    /auto|scroll/.test(getComputedStyle(each).overflow))"""
IS_DARK = """() => document.getAnimations().length == 0 &&
    parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 100"""
# Rules that can find nothing serious are not run, and the whole answer would be slow to fetch.
VIOLATIONS = """async options => {
    const mild = axe._audit.rules.filter(rule => ["minor", "moderate"].includes(rule.impact));
    const rules = Object.fromEntries(mild.map(rule => [rule.id, {enabled: false}]));
    const {violations} = await axe.run({rules, ...options});
    return violations.map(found => [found.impact, found.id, found.nodes[0].html]);
}"""


@pytest.fixture
def tour(live_server, transactional_db):
    """For each reader, their session and the pages that they can reach."""
    stops, seen = [], set()
    for account, starts in showcase.build().items():
        client = showcase.client_of(account)
        crawled = crawling.crawl(partial(client.get, follow=True), starts, seen)
        pages = [address for address, _ in crawled if not re.match(r"/admin/.*\?", address)]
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
            # Drawing the frames of a change of colours would take as long as loading the page.
            with browser.new_context(base_url=url, reduced_motion="reduce", **options) as context:
                context.add_cookies(stop.cookies)
                page, errors = context.new_page(), []
                page.on("pageerror", lambda error, errors=errors: errors.append(str(error)))
                for address in stop.pages:
                    page.goto(address)
                    photograph(page, f"{label} {stop.who} {address}")
                    yield f"{stop.who} {address}", page, errors
                    errors.clear()


def photograph(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, re.sub(r"\W+", "-", name) + ".png"), full_page=True)


def serious(page, **options):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    found = page.evaluate(VIOLATIONS, {"resultTypes": ["violations"]} | options)
    return [
        f"{rule}: {html[:150]}" for impact, rule, html in found if impact in ("serious", "critical")
    ]


def on_a_phone(page):
    """Loading axe takes longer than the page, so it is asked only where something scrolls."""
    rule = {"runOnly": ["scrollable-region-focusable"]}
    return page.evaluate(OVERFLOW) or (page.evaluate(SCROLLS) and serious(page, **rule))


def test_axe_notices_a_fault():
    with chromium.launched() as browser:
        page = browser.new_page()
        page.set_content("<html lang=en><title>A picture</title><main><img src=a.png></main>")

        assert serious(page) == ['image-alt: <img src="a.png">']
        page.set_content("<div style='overflow-x: auto'><pre>" + "wide " * 500)
        assert "scrollable-region-focusable" in on_a_phone(page)[0]


def faults_in_light_or_dark(tour, url):
    for name, page, errors in visits(tour, url, "en", viewport=DESK):
        yield name, serious(page) + errors
        page.emulate_media(color_scheme="dark")
        page.wait_for_function(IS_DARK)
        photograph(page, f"dark {name}")
        yield f"{name} in the dark", serious(page, runOnly=COLOUR_RULES)
        page.emulate_media(color_scheme="light")


def faults_on_a_phone(tour, url, language):
    for name, page, _errors in visits(tour, url, language, locale=language, viewport=PHONE):
        yield name, on_a_phone(page)


def test_every_page_passes_axe_and_fits_a_phone(tour, live_server, subtests):
    """They are one test because the tour is slow to make."""
    audits = {
        "axe, in light and dark": faults_in_light_or_dark(tour, live_server.url),
        "a phone, in German": faults_on_a_phone(tour, live_server.url, "de"),
        "a phone, in Arabic": faults_on_a_phone(tour, live_server.url, "ar"),
    }

    for audit, faults in audits.items():
        with subtests.test(audit):
            assert {name: found for name, found in faults if found} == {}


def test_the_menu_fits_where_it_first_unfolds(live_server, submitter, transactional_db, settings):
    session = showcase.client_of(submitter).cookies[settings.SESSION_COOKIE_NAME]
    cookie = {"name": session.key, "value": session.value, "url": live_server.url}
    overflows = {}
    with chromium.launched() as browser:
        for language in ("de", "es", "fr", "pl"):
            with browser.new_context(locale=language, viewport=LAPTOP) as context:
                context.add_cookies([cookie])
                (page := context.new_page()).goto(live_server.url)
                assert page.locator("#menu").is_visible()
                overflows[language] = page.evaluate(OVERFLOW)

    assert not any(overflows.values()), overflows
