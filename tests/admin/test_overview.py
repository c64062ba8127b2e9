from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from scheduler.admission import approval
from scheduler.site import pulses
from scheduler.submitters.models import Submitter
from tests.admin.doing import words
from tests.factories import make_batch, make_submitter

INDEX = reverse("admin:index")
ALL = ("beat", "quick", "hooks")


def test_the_figures_are_those_of_the_pool(browser, submitter, host):
    make_batch(submitter, array="1-1000", cpus=2)
    good, bad, _running = host.take(3)
    host.finish(good, stdout=b"hello")
    host.finish(bad, exit_code=1)

    page = browser.get(INDEX).context

    assert (page["queue"]["jobs_running"], page["queue"]["jobs_waiting"]) == (1, 998)
    assert (page["queue"]["cpus_taken"], page["hosts"]["cpus_online"]) == (2, 8)
    assert (page["day"].succeeded, page["day"].failed, page["disk"].stored_bytes) == (1, 1, 5)


@pytest.mark.parametrize(
    ("pulsing", "answering", "ailing", "advice"),
    [
        (ALL, ALL, {}, "alive"),
        (["quick", "hooks"], [], {"beat": "dead"}, "restart"),
        (["beat", "quick"], ["quick"], {"hooks": "dead"}, "restart"),
        (ALL, ["hooks"], {"quick": "stuck"}, "check Redis"),
    ],
)
def test_beat_and_each_worker_are_told_apart(browser, pulsing, answering, ailing, advice):
    now, long_ago = timezone.now(), timezone.now() - timedelta(minutes=1)
    for name in ALL:
        pulses.pulse(name, now if name in pulsing else long_ago)
        pulses.answer(name, now if name in answering else long_ago)

    page = browser.get(INDEX)

    assert {part.name: part.health for part in page.context["ailing"]} == ailing
    assert advice in words(page)


def test_a_volunteer_is_approved_once_however_often_it_is_clicked(browser):
    Submitter.objects.filter(pk=make_submitter("volunteer").pk).update(approved=False)
    volunteer = Submitter.objects.get(username="volunteer")
    approval.ask(volunteer, "Protein folding")
    button = reverse("admin:answer-access", args=[volunteer.access_request.pk])
    assert button in browser.get(INDEX).text

    for _click in range(2):
        page = browser.post(button, {"grant": ""}, follow=True)

    assert Submitter.objects.get(pk=volunteer.pk).approved
    assert volunteer.notices.count() == 1
    assert "Protein folding" not in page.text


def test_the_menu_is_by_subject_and_has_no_models_of_libraries(browser):
    menu = {
        heading: [e.label for e in found] for heading, found in browser.get(INDEX).context["menu"]
    }

    assert menu["Work"] == ["Batches", "Apps", "Usage"]
    assert menu["Site"] == ["News", "Translations", "Site settings", "Log of changes"]


def test_the_admin_has_no_sign_in_of_its_own(client, admin):
    form = {"username": "admin", "password": "correct horse"}

    response = client.post(reverse("admin:login"), form)

    assert response.url == f"{reverse('login')}?next={INDEX}"
    assert "_auth_user_id" not in client.session
