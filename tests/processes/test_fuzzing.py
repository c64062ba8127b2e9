"""Schemathesis finds no 500 and no reply off its schema, in either API.

It calls the WSGI application in this process, on a full site that is put back after each request.
For a longer run: ``FUZZ_EXAMPLES=500 FUZZ_SEED=7 pytest --timeout 0`` on this file. That also
checks the invariants after each change, which takes many times as long as the request.
"""

import hashlib
import os
from random import Random

import msgspec
import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from django.utils import timezone
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from batchyard import relays
from portal.wsgi import application
from scheduler.broadcasts import sending
from scheduler.hosts import enrolling
from scheduler.models import Batch, Output, SiteSettings, Submitter
from scheduler.packages import building
from scheduler.relays import joining
from scheduler.site import invariants
from scheduler.submitters import accounts
from tests import showcase
from tests.environments import steps as environments
from tests.factories import make_batch, settle
from tests.pipelines import rigs
from tests.relays.peers import FakePeer

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
THOROUGH = "FUZZ_EXAMPLES" in os.environ
SEED = int(os.environ.get("FUZZ_SEED", 1))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
PARTS = ("path_parameters", "query", "headers", "body")
INPUT = b"an input"
SHA256 = hashlib.sha256(INPUT).hexdigest()
STREAM = {"name": "db", "pool": "home"}
BROADCAST = STREAM | {"sha256": SHA256}

schemathesis.serializer.alias("application/offset+octet-stream", "application/octet-stream")


@pytest.fixture
def owner(site, settings):
    """As Django's own test client does, this keeps requests from closing the test's connection."""
    settings.ALLOWED_HOSTS = ["*"]
    showcase.build()
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield Submitter.objects.get(username="submitter")
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def blend(wild, good, random):
    """A request that works, with some of what Schemathesis made up in its place."""
    if isinstance(wild, dict) and isinstance(good, dict):
        share = random.choice([0.1, 0.5, 1])
        taken = [key for key in wild if random.random() < share]
        return good | {
            key: blend(wild[key], good[key], random) if key in good else wild[key] for key in taken
        }
    if isinstance(wild, list) and isinstance(good, list) and wild and good:
        return [blend(item, good[0], random) for item in wild]
    return wild if random.random() < 0.3 else good


def with_real_values(wild, real, random):
    """Random names would never get past a 404."""
    if isinstance(wild, list):
        return [with_real_values(item, real, random) for item in wild]
    if not isinstance(wild, dict):
        return wild
    return {
        key: random.choice(real[key])
        if key in real and random.random() < 0.85
        else with_real_values(value, real, random)
        for key, value in wild.items()
    }


def call(case, token):
    with transaction.atomic():
        response = case.call(headers={"Authorization": f"Bearer {token}"})
        case.validate_response(response, checks=CHECKS)
        if THOROUGH and case.method not in ("GET", "HEAD") and response.status_code < 300:
            assert invariants.violations() == []
        transaction.set_rollback(True)
    return response


def fuzz(operation, token, good, real):
    """``good`` has the parts of a request that works, and ``real`` the values of each key."""
    names = [parameter.name for parameter in operation.path_parameters]
    path = {name: real[name][0] for name in names} | good.get("path_parameters", {})
    kind = operation.body[0].media_type if "body" in good else None
    first = call(operation.Case(**good | {"path_parameters": path}, media_type=kind), token)
    assert first.status_code < 300, f"{operation.label} is never reached: {first.text}"

    @seed(SEED)
    @settings(
        max_examples=EXAMPLES * (4 if operation.body else 1),
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(*map(operation.as_strategy, schemathesis.GenerationMode)), st.integers())
    def run(case, choices):
        random = Random(choices)
        for part in PARTS:
            wild = getattr(case, part)
            wild = dict(wild or {}) if part == "headers" else wild
            value = with_real_values(wild, real, random)
            if part in good and part != "path_parameters":
                value = blend(value, good[part], random)
            setattr(case, part, value)
        call(case, token)

    run()


def operations(root):
    schema = schemathesis.openapi.from_wsgi(f"{root}schema/", application)
    schema.config.generation.update(with_security_parameters=False)
    for result in schema.get_all_operations():
        operation = result.ok()
        yield f"{operation.method.upper()} {operation.path.removeprefix(root)}", operation


def caching_peer(number):
    peer = FakePeer(number)
    peer.sync(machine=msgspec.structs.replace(peer.machine, cache_bytes=10**9))
    return peer


def broadcast_to(peers, owner):
    """Of `INPUT`, which the owner must have, and of a stream. Returns their ids and a relay's."""
    now = timezone.now()
    ids = [sending.start(owner, keys, now).pk for keys in (BROADCAST, STREAM)]
    places = [joining.join(peer.row, relays.Join(SHA256, broadcast=ids[0]), now) for peer in peers]
    assert places[-1].sources, "The relay has not formed."
    return ids, places[-1].relay


def test_the_rest_api(owner, subtests, monkeypatch):
    monkeypatch.setattr("scheduler.batches.arrivals.MAX_WAIT_SECONDS", 0)
    batches = {batch.name: batch for batch in Batch.objects.all()}
    running, tried = batches["growth-fits"], batches["first-try"]
    building.request(running)
    settle()
    owner.quota_requests.all().delete()
    SiteSettings.objects.update(webhook_hosts="127.0.0.1")  # Nothing here sends a message.
    output = Output.objects.filter(attempt__job__batch=running).first()
    real = {
        "id": [running.pk, *(batch.pk for batch in batches.values())],
        "name": ["1", "4", "sir-epidemic"],
        "job": ["1", "60"],
        "attempt": [output.attempt_id],
        "file": [output.pk],
        "number": [1],
        "app": ["script", "sir-epidemic", "fasta-stats"],
        "again": [batch.pk for batch in batches.values()],
        "group": ["genomics"],
        "Tus-Resumable": ["1.0.0"],
    }
    tus = {"Tus-Resumable": "1.0.0"}
    submission = {"body": {"command": ["true"], "files": [{"name": "a", "content": "a"}]}}
    in_rounds = {"path_parameters": {"id": batches["gas-plan"].pk}}
    good = {
        "GET apps/{name}/": {"path_parameters": {"name": "sir-epidemic"}},
        "POST batches/": submission,
        "POST batches/preview/": submission,
        "POST batches/{id}/extend/": {"body": {"by": "1h"}},
        "POST batches/{id}/priority/": {"body": {"priority": 1}},
        "POST batches/{id}/resume/": {"path_parameters": {"id": tried.pk}},
        "GET batches/{id}/trial/": {"path_parameters": {"id": tried.pk}},
        "POST batches/{id}/proceed/": {"path_parameters": {"id": batches["plots"].pk}},
        "GET batches/{id}/provenance.json": {"path_parameters": {"id": batches["alignments"].pk}},
        "GET batches/{id}/pipeline/": {"path_parameters": {"id": batches["motion"].pk}},
        "POST batches/{id}/close/": in_rounds,
        "POST batches/{id}/rounds/": in_rounds | {"body": {"items": [1, 2]}},
        "POST batches/{id}/rounds/preview/": in_rounds | {"body": {"items": [1, 2]}},
        "POST batches/{id}/timing/": in_rounds | {"body": {"rounds": 9}},
        "GET batches/{id}/timing/": in_rounds,
        "GET batches/{id}/timing/rounds/": in_rounds,
        "POST batches/{id}/sharing/": {"body": {"group": "genomics"}},
        "DELETE batches/{id}/sharing/": {"query": {"group": "genomics"}},
        "POST me/quota-request/": {"body": {"quota": "1PB"}},
        "POST datasets/": {"body": {"name": "db", "files": [{"name": "a", "content": "a"}]}},
        "POST datasets/{id}/files/": {"body": {"content": [INPUT]}},
        "DELETE datasets/{id}/": {"query": {"force": True}},
        "POST broadcasts/": {"body": BROADCAST},
        "POST webhooks/": {"body": {"url": "http://127.0.0.1:9/"}},
        "POST uploads/": {"headers": tus | {"Upload-Length": "5"}},
        "HEAD uploads/{id}": {"headers": tus},
        "DELETE uploads/{id}": {"headers": tus},
        "PATCH uploads/{id}": {"headers": tus | {"Upload-Offset": "0"}, "body": b""},
    }
    token = accounts.issue_token(owner, "fuzzing")
    ids = {"webhooks": [owner.webhooks.get().pk], "uploads": [str(owner.uploads.get().pk)]}
    ids["datasets"] = [owner.datasets.get().pk]
    make_batch(owner, files=[("in", INPUT)])
    ids["broadcasts"], _ = broadcast_to([caching_peer(1), caching_peer(2)], owner)

    # Deleting an upload removes its file, which no rollback brings back.
    for label, operation in sorted(operations("/api/v1/"), reverse=True, key=lambda op: op[0]):
        own_ids = ids.get(label.split()[1].partition("/")[0], real["id"])
        with subtests.test(label):
            fuzz(operation, token, good.get(label, {}), real | {"id": own_ids})


def stage_at_a_save(owner):
    """Returns its host's credential, and its attempt."""
    Batch.objects.filter(state="active").update(state="paused")
    rig, on_it = rigs.Rig().add("stager", cpus=3), {"require": 'host.name == "stager"'}
    rig.start(batch := rigs.make_pipeline(owner, keys=on_it, record={"outputs": ["out"]}))
    rig.wait(rigs.state(batch).graph.save_every)
    rig.regulate()
    return rig.hosts["stager"].credential, rig.workers["record"].assignment.attempt


def test_the_dispatch_api(owner, subtests, monkeypatch):
    monkeypatch.setattr("scheduler.dispatch.news.MAX_WAIT_SECONDS", 0)
    upstream, host = caching_peer(1), caching_peer(2)
    batch = make_batch(
        owner, array="1-50", files=[("in", INPUT)], outputs=["out"], priority=9, resumable="out"
    )
    attempts = [work.attempt for work in host.take(40) if work.outputs == ["out"]][:3]
    environments.add_to(batch)
    real = {"attempt": attempts, "sha256": [SHA256], "version": [1], "request_id": ["r1"]}
    ids, relay = broadcast_to([upstream, host], owner)
    real |= {"id": ids, "broadcast": [0, *ids], "relay": [relay], "host": [host.id, upstream.id]}
    machine = {"name": "a", "platform": "x86_64-pc-linux-gnu", "cpus": 1, "memory_bytes": 10**9}
    file = {"kind": "output", "name": "out", "sha256": SHA256, "size": 8, "data": "YW4gaW5wdXQ="}
    report = {"attempt": attempts[0], "outcome": "exited", "exit_code": 0, "files": [file]}
    package = {"source": "pypi", "name": "scipy", "version": "1.14"}
    sync = {"version": 1, "request_id": "r1", "reports": [report], "machine": machine}
    leg = {"host": host.id, "ok": True, "seconds": 2, "from_peers": 4, "from_server": 4}
    leg["skipped"] = [{"host": upstream.id, "fault": "silent", "offset": 4}]
    good = {
        "POST enrol/": {"body": {"version": 1, "machine": machine}},
        "POST sync/": {"body": sync | {"held": [{"attempt": key} for key in attempts[1:]]}},
        "POST demand/": {"body": {"version": 1, "machine": machine}},
        "POST attempts/{attempt}/checkpoint/": {"body": {"files": [file | {"kind": "checkpoint"}]}},
        "POST attempts/{attempt}/environment/": {"body": {"built": {"packages": [package]}}},
        "GET wait/": {"query": {"news": 0}},
        "PUT attempts/{attempt}/outputs/{sha256}": {"query": {"kind": "stdout"}, "body": INPUT},
        "POST attempts/{attempt}/transfers/{sha256}": {"query": {"kind": "stdout"}},
        "POST broadcasts/{id}/progress/": {"body": {"received": 4, "seconds": 2}},
        "POST relays/": {"body": {"sha256": SHA256, "attempt": attempts[0]}},
        "POST relays/{relay}/report/": {"body": {"legs": [leg]}},
    }

    routes = dict(operations("/dispatch/v1/"))
    of_stages = routes.pop("POST attempts/{attempt}/stage/")
    for label, operation in routes.items():
        is_new = label in ("POST enrol/", "POST demand/")
        token = enrolling.issue_token("home") if is_new else host.credential
        with subtests.test(label):
            fuzz(operation, token, good.get(label, {}), real)
    token, attempt = stage_at_a_save(owner)
    status = {"run": 1, "meter": {"seconds": 1}, "passed": {"save": 1, "files": [file]}}
    fuzz(of_stages, token, {"body": status}, {"attempt": [attempt], "run": [1, 2], "save": [1]})
