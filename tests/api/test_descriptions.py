import json
import re

import jsonschema
import pytest
from django.contrib.staticfiles import finders
from django.utils import timezone
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from rest_framework.test import APIClient

from batchyard.wire import VERSION
from scheduler.broadcasts import sending
from scheduler.regulation import passes
from scheduler.site.models import SiteSettings
from scheduler.webhooks import endpoints
from tests.api.calls import BATCHES, submit, url_of
from tests.datasets.making import make_dataset
from tests.environments import steps as environments
from tests.factories import make_app, make_batch, settle
from tests.pipelines import flowing
from tests.steps.helpers import leaving, make_step

APP = """
    name = "count"
    command = ["count", "{size}"]
    [params.size]
    type = "integer"
    default = 1
    min = 1
    [params.text]
    type = "file"
    required = false
"""
BODIES = {
    "batches": {"command": ["true"]},
    "preview": {"command": ["true"]},
    "rounds": {"items": [1]},
    "timing": {"rounds": 3},
    "datasets": {"name": "more", "files": [{"name": "a", "content": "a"}]},
    "extend": {"by": "1h"},
    "priority": {"priority": 1},
    "sharing": {"group": "lab"},
    "quota-request": {"quota": "1PB"},
    "webhooks": {"url": "http://127.0.0.1:9/new"},
    "broadcasts": {"name": "db", "pool": "home"},
}


def check(description, route, method, response):
    """Check a reply against what the description says of it, and that it says no less."""
    answers = description["paths"][route][method]["responses"]
    answer = answers.get(str(response.status_code), answers["default"])
    schema = answer["content"][response["Content-Type"]]["schema"]
    components = {
        name: component if name == "Problem" else {"additionalProperties": False} | component
        for name, component in description["components"]["schemas"].items()
    }
    whole = schema | {"components": {"schemas": components}}
    reply = json.loads(response.getvalue())  # It may be streamed.
    return [
        f"{route} {error.json_path}: {error.message}"
        for error in jsonschema.Draft202012Validator(whole).iter_errors(reply)
    ]


@pytest.mark.parametrize("root", ["/api/v1/", "/dispatch/v1/"])
def test_a_description_is_valid_and_made_without_warnings(site, root):
    GENERATOR_STATS.reset()

    description = APIClient().get(f"{root}schema/").json()

    validate_schema(description)
    assert not GENERATOR_STATS
    assert all(path.startswith(root) for path in description["paths"])
    named = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(description)))
    assert named <= description["components"]["schemas"].keys()


def test_real_replies_match_the_description(api, submitter, host, tmp_path):
    make_app(tmp_path, APP, hooks="def prepare_batch(batch):\n    return [1]\n")
    make_batch(submitter, app="count", cpus=999)
    earlier = make_batch(submitter, array="1-2", outputs=["out.txt"])
    host.run_all(leaving(failing={"2"}))
    stalled = make_step(submitter, "gather", earlier, cpus=999)
    batch = make_batch(submitter, array="1-5", outputs=["o"], trial=3)
    host.finish(host.take()[0], {"o": b"x"}, stdout=b"log")
    for _ in range(3):
        host.finish(host.take()[0], exit_code=1, stderr=b"Error: no")
    host.take()
    environments.add_to(batch)
    submitter.groups.create(name="lab")
    SiteSettings.objects.filter(pk=SiteSettings.load().pk).update(webhook_hosts="127.0.0.1:9")
    api.post(url_of(batch, "packages/"))
    settle()
    make_batch(submitter, app="count")
    fed = make_batch(submitter, open=True)
    dataset = make_dataset(submitter)
    passes.run(timezone.now())
    webhook = endpoints.add(submitter, "http://127.0.0.1:9/")
    description = api.get("/api/v1/schema/").json()

    faults, statuses = [], {}
    subjects = {"webhooks": webhook, "datasets": dataset, "proceed": stalled}
    subjects |= dict.fromkeys(("rounds", "timing", "close"), fed)
    routes = sorted(description["paths"].items(), key=lambda p: "cancel" in p[0] or "close" in p[0])
    subjects["pipeline"] = flowing.Flowing(submitter).measure().save().batch
    subjects["provenance"] = earlier
    subjects["broadcasts"] = sending.start(submitter, BODIES["broadcasts"], timezone.now())
    for route, operations in routes:
        subject = next((row for word, row in subjects.items() if word in route), batch)
        url = route.replace("{id}", str(subject.pk)).replace("{number}", "1")
        url = url.replace("{attempt}", str(batch.jobs.get(index=0).accepted_id))
        url = url.replace("{name}", "count" if "apps" in route else "1")
        for method, operation in operations.items():
            if '"application/json"' in json.dumps(operation["responses"]):
                body = BODIES.get(route.split("/")[-2]) if method == "post" else None
                body = {"items": [1]} if body and "rounds" in route else body
                query = "?group=lab" if method == "delete" else ""
                response = getattr(api, method)(url + query, body, format="json")
                faults += check(description, route, method, response)
                statuses[method, route] = response.status_code
    faults += check(description, BATCHES, "post", submit(api, cpus=0))

    assert faults == []
    assert [call for call, status in statuses.items() if status >= 300] == []
    assert set(statuses.values()) == {200, 201, 202}


def test_real_replies_to_hosts_match_their_description(submitter, host):
    make_batch(submitter, files=[("a", b"a")])
    agent = APIClient(headers={"Authorization": f"Bearer {host.credential}"})
    description = agent.get("/dispatch/v1/schema/").json()
    sync, wait = "/dispatch/v1/sync/", "/dispatch/v1/wait/"

    reply = agent.post(sync, {"version": VERSION, "request_id": "a", "ahead": 1}, format="json")

    assert len(reply.json()["work"]) == 1
    assert check(description, sync, "post", reply) == []
    assert check(description, wait, "get", agent.get(wait, {"news": -1})) == []


def test_the_docs_page_loads_only_what_the_site_serves(site):
    page = APIClient().get("/api/v1/docs/").content.decode()

    addresses = re.findall(r'(?:src|href)="([^"]+)"', page)

    assets = [address for address in addresses if not address.startswith("/api/v1/docs/")]
    assert len(assets) >= 3
    assert all(finders.find(address.removeprefix("/static/")) for address in assets)
    assert b'"validatorUrl": null' in APIClient().get("/api/v1/docs/?script").content
