from django.template.loader import render_to_string
from django.test import Client

from tests.factories import PASSWORD
from tests.pages.reading import words


def test_signing_in_leads_to_the_page_that_was_asked_for(client, submitter):
    login = client.get("/usage/").url

    response = client.post(login, {"username": "submitter", "password": PASSWORD})

    assert response.url == "/usage/"


def test_wrong_password_is_said_to_be_wrong(client, submitter):
    response = client.post("/login/", {"username": "submitter", "password": "wrong"})

    assert "are not correct" in words(response)


def test_signing_out_ends_the_session(browser):
    browser.post("/logout/")

    assert browser.get("/usage/").url.startswith("/login/")


def test_changed_password_works_and_the_session_goes_on(browser, submitter):
    new = "battery staple"
    typed = {"old_password": PASSWORD, "new_password1": new, "new_password2": new}

    response = browser.post("/password/", typed, follow=True)

    submitter.refresh_from_db()
    assert submitter.check_password(new)
    assert "Your password is changed." in words(response)


def test_missing_page_offers_a_way_back(browser):
    response = browser.get("/batches/99999999999999999999/")

    assert response.status_code == 404
    assert "home page" in words(response)


def test_stale_form_says_what_to_do(site):
    response = Client(enforce_csrf_checks=True).post("/login/")

    assert response.status_code == 403
    assert "reload the page" in words(response)


def test_page_for_a_crash_needs_no_request_and_no_database():
    assert "Something broke" in render_to_string("500.html")
