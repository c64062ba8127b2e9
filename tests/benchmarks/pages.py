"""How soon each page and each list call answers on a big site, while its regulator runs."""

import json
import re
import statistics
import sys

import requests

from tests import crawling
from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import Site

REQUESTS = 40
TARGET_MS = 200
SEARCHES = ["alpha=0.3", "no-such-job", "index=99999"]
SORTS = ["name", "-name", "state", "-runtime", "-params.alpha", "-runtime&state=failed"]
# The biggest batch comes first, so that the crawl takes its pages and not a smaller one's.
PAGES = ["/batches/1/", "/batches/1/jobs/499000/", "/batches/1/jobs/999999/", "/", "/admin/"]
PAGES += [f"/batches/1/?q={text}" for text in SEARCHES]
PAGES += [f"/batches/1/?sort={key}" for key in SORTS]
PAGES += ["/batches/2/", "/batches/6/", "/hosts/?page=200", "/batches/?search=fits-1"]
CALLS = [f"batches/1/jobs/?search={text}" for text in SEARCHES]
CALLS += [f"batches/1/jobs/?sort={key}" for key in SORTS]
CALLS += ["batches/?shared=true", "batches/1/jobs/?state=failed", "batches/1/jobs/?state=waiting"]
PREVIEW = {"command": ["true"], "array": "1-1000", "reach": "foreign"}


def run(folder):
    site = Site(folder / "site")
    try:
        token = site.add_user("admin", "--admin")
        site.run([sys.executable, "-m", "tests.benchmarks.big_site"])
        yield from measure(site.start(), token)
    finally:
        site.close()


def measure(site, token):
    browser, script = signed_in(site), requests.Session()
    script.headers["Authorization"] = f"Bearer {token}"
    pages = dict(crawling.crawl(lambda address: browser.get(site.url + address), PAGES, set()))
    times = {address: p95(browser.get, site.url + address) for address in pages}
    times["/ (signed out)"] = p95(requests.get, site.url)
    yield from summary("pages", times)
    api = f"{site.url}/api/v1/"
    times = {call: p95(script.get, api + call) for call in list_calls(script, api) + CALLS}
    yield from summary("REST calls", times)
    preview = p95(lambda url: script.post(url, json=PREVIEW), f"{api}batches/preview/")
    yield Figure("a preview with its forecast, 95th percentile", preview, "ms", at_most=TARGET_MS)


def signed_in(site):
    session = requests.Session()
    session.get(f"{site.url}/login/")
    form = {"username": "admin", "password": site.passwords["admin"]}
    session.post(f"{site.url}/login/", form | {"csrfmiddlewaretoken": session.cookies["csrftoken"]})
    assert "sessionid" in session.cookies
    return session


def list_calls(script, api):
    """Each route that answers a GET with JSON and needs no more than the batch's id."""
    paths = script.get(f"{api}schema/").json()["paths"]
    calls = (
        path.removeprefix("/api/v1/").replace("batches/{id}", "batches/1")
        for path, methods in paths.items()
        if "application/json" in json.dumps(methods.get("get", {}).get("responses", {}).get("200"))
    )
    return [call for call in calls if not re.search(r"\{|/trial/", call)]


def p95(send, url):
    times = []
    for _ in range(REQUESTS + 1):
        with Stopwatch() as watch:
            response = send(url)
        assert response.ok, f"{url} answered {response.status_code}."
        assert "/login/" not in response.url, f"{url} asked for a sign-in."
        times.append(1000 * watch.seconds)
    return statistics.quantiles(times[1:], n=20, method="inclusive")[-1]


def summary(what, times):
    yield Figure(f"{what} measured", len(times), "")
    yield Figure(f"the middle one of the {what}", statistics.median(times.values()), "ms")
    ranked = sorted(times.items(), key=lambda item: -item[1])
    for place, (address, ms) in enumerate(ranked):
        if place < 3 or ms > TARGET_MS:
            yield Figure(f"{address[:44]}, 95th percentile", ms, "ms", at_most=TARGET_MS)
