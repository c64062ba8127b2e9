from scheduler.submitters import accounts
from tests.pages.reading import words


def test_new_token_works_and_is_shown_once(browser, submitter):
    response = browser.post("/tokens/", {"name": "laptop"})

    secret = response.context["secret"]
    assert accounts.token_for(secret).submitter == submitter
    assert f"batchyard login http://testserver --token {secret}" in words(response)
    assert "no-store" in response["Cache-Control"]
    assert secret not in browser.get("/tokens/").text


def test_commands_use_the_address_that_admins_set(browser, settings):
    settings.SITE_URL = "https://batchyard.example.org"

    response = browser.post("/tokens/", {"name": "laptop"})

    assert "batchyard login https://batchyard.example.org " in words(response)


def test_token_needs_a_name(browser, submitter):
    assert "required" in words(browser.post("/tokens/", {"name": " "}))
    assert not submitter.tokens.exists()


def test_revoked_token_stops_working(browser, submitter):
    secret = accounts.issue_token(submitter, "laptop")

    browser.post(f"/tokens/{submitter.tokens.get().pk}/revoke/")

    assert accounts.token_for(secret) is None
