import json
from datetime import timedelta

import pytest
import standardwebhooks
from django.utils import timezone

from portal.webhooks import send_due
from scheduler.batches import control
from scheduler.webhooks import deliveries, endpoints, posting
from scheduler.webhooks.models import Delivery
from tests.factories import make_batch
from tests.webhooks.conftest import allow


def send(**later):
    send_due(timezone.now() + timedelta(**later))


def types(receiver):
    return [json.loads(body)["type"] for _path, _headers, body in receiver.calls]


def test_chosen_events_of_my_batches_arrive_signed_and_once(receiver, submitter, outsider, host):
    make_batch(submitter, name="from before")
    host.run_all()
    hook = endpoints.add(submitter, f"{receiver.url}/hook?a=1", ["batch.finished"])
    batch, _theirs = make_batch(submitter, name="Größe", array="1-2"), make_batch(outsider)
    host.run_all()

    send()
    send(hours=1)

    [(path, headers, body)] = receiver.calls
    message = standardwebhooks.Webhook(hook.secret).verify(body, headers)
    counts = dict.fromkeys(["waiting", "running", "failed", "held", "cancelled"], 0)
    assert (path, message["type"]) == ("/hook?a=1", "batch.finished")
    assert message["data"] == {
        "id": batch.pk,
        "name": "Größe",
        "app": "script",
        "state": "finished",
        "reason": None,
        "jobs": counts | {"total": 2, "succeeded": 2},
        "url": None,
    }


def test_events_arrive_in_order(receiver, submitter):
    endpoints.add(submitter, receiver.url)
    batch = make_batch(submitter)
    for act in (control.pause, control.resume, control.cancel):
        act(batch, actor=submitter)

    send()

    expected = ["submitted", "started", "paused", "resumed", "cancelled"]
    assert types(receiver) == [f"batch.{name}" for name in expected]


def test_failure_is_tried_ever_later_then_given_up_and_forgotten(receiver, submitter):
    endpoints.add(submitter, f"{receiver.url}/down", ["batch.submitted"])
    make_batch(submitter)
    send()

    for tries in range(1, len(deliveries.PAUSES) + 1):
        due_at = Delivery.objects.get().due_at
        send_due(due_at - timedelta(seconds=3))
        assert len(receiver.calls) == tries
        send_due(due_at)

    assert Delivery.objects.values_list("state", "status", "tries").get() == ("failed", 503, 10)
    assert len({(headers["webhook-id"], body) for _, headers, body in receiver.calls}) == 1
    send(days=10)
    assert not Delivery.objects.exists()


def test_worker_that_dies_after_sending_sends_again(receiver, submitter, monkeypatch):
    endpoints.add(submitter, receiver.url, ["batch.submitted"])
    make_batch(submitter)
    with monkeypatch.context() as patch:
        patch.delattr(deliveries, "record")
        with pytest.raises(AttributeError):
            send()

    send()

    first, second = (headers["webhook-id"] for _, headers, _ in receiver.calls)
    assert (first, Delivery.objects.get().state) == (second, "succeeded")


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        ("/hints", ("succeeded", 200, "")),
        ("/moved", ("failed", 307, "redirect")),
        ("/flood", ("failed", None, "not_http")),
        ("/drip", ("failed", None, "timed_out")),
    ],
)
def test_one_direct_request_of_bounded_time_and_size(
    receiver, submitter, monkeypatch, path, outcome
):
    monkeypatch.setattr(posting, "SECONDS", 0.3 if path == "/drip" else 5)
    monkeypatch.setenv("http_proxy", receiver.url)  # A proxy would be asked for the whole URL.
    endpoints.send_test(endpoints.add(submitter, receiver.url + path))

    send()

    assert Delivery.objects.values_list("state", "status", "trouble").get() == outcome
    assert [call[0] for call in receiver.calls] == [path]


def test_dripping_endpoint_delays_nobody_else(receiver, submitter, outsider, monkeypatch):
    monkeypatch.setattr("portal.webhooks.LOOK_SECONDS", 0.02)
    dripping = endpoints.add(submitter, f"{receiver.url}/drip")
    healthy = endpoints.add(outsider, receiver.url, ["batch.submitted"])
    make_batch(submitter)

    def meanwhile():
        if not outsider.batches.exists():
            make_batch(outsider)
        elif healthy.deliveries.filter(state="succeeded") and not dripping.deliveries.filter(
            tries=1
        ):
            receiver.stop_dripping.set()

    send_due(timezone.now(), meanwhile)

    assert receiver.stop_dripping.is_set()
    assert sorted(dripping.deliveries.values_list("tries", flat=True)) == [0, 1]


def test_host_that_is_no_longer_allowed_is_not_called(receiver, submitter):
    endpoints.send_test(endpoints.add(submitter, receiver.url))
    allow("")

    send()

    assert (receiver.calls, Delivery.objects.get().trouble) == ([], "not_allowed")


def test_deactivated_owner_gets_none(receiver, submitter):
    endpoints.send_test(endpoints.add(submitter, receiver.url))
    make_batch(submitter)
    submitter.is_active = False
    submitter.save()

    send()

    assert (receiver.calls, Delivery.objects.count()) == ([], 0)


def test_idling_costs_two_reads(receiver, submitter, django_assert_num_queries):
    endpoints.add(submitter, receiver.url)
    make_batch(submitter)
    send()

    with django_assert_num_queries(2):
        send()
