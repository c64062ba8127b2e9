import pytest
from django.http import HttpResponse
from django.template import Context, Template
from django.utils import timezone
from django.utils.translation import gettext

from portal import mail
from scheduler.submitters.models import Submitter
from tests.factories import make_batch, settle
from tests.languages import pseudo


def unmarked_in(source):
    with pseudo.language():
        html = Template("{% load i18n %}" + source).render(Context({"english": "stray"}))
    return [text.split()[-1] for text in pseudo.unmarked(HttpResponse(html), known=["my run"])]


@pytest.mark.parametrize(
    "source",
    [
        "<p>{% translate 'Marked' %} stray</p>",
        "{% blocktranslate %}Marked, with {{ english }}{% endblocktranslate %}",
        "<p><code>ls</code><br>my run stray",
        '<a title="stray"></a>',
        '<input placeholder="stray">',
        '<input type="submit" value="stray">',
        '<nav aria-label="stray"></nav>',
        '<img alt="stray">',
        '<form data-confirm="Really stray"></form>',
    ],
)
def test_an_unmarked_string_is_caught(source):
    assert unmarked_in(source) == ["stray"]


def test_code_and_users_data_are_let_through():
    source = """<pre><b>ls</b></pre> <bdi>Mine</bdi> <p translate="no" title="Mine"><i>Mine</i></p>
        <button type="submit" value="pause">{count}</button>
        <a data-bs-toggle="collapse" title="{% translate 'Marked' %}">my run, 12</a>"""

    assert unmarked_in(source) == []


def test_lookups_without_a_real_translation_are_listed():
    with pseudo.language() as lookups:
        for text in ("Yes", "Skip to the content", "In no catalogue"):
            gettext(text)

    assert [message.text for message in lookups.untranslated("de")] == ["In no catalogue"]
    assert lookups.to_borrow() == ['gettext_lazy("In no catalogue")']


@pytest.mark.parametrize(
    "keys",
    [
        {"command": ["true"], "cpus": "many", "memory": "5", "reach": "moon"},
        {"comand": "true"},
        {"command": ["echo", "{moon}"], "array": "1-2"},
        {"command": ["true"], "outputs": ["../moon"], "jobs": [{"name": "many"}, {"name": "many"}]},
        {"app": "scrip"},
    ],
)
def test_api_errors_hold_no_unmarked_text(api, keys):
    with pseudo.language() as lookups:
        response = api.post("/api/v1/batches/", keys, format="json", headers=pseudo.HEADERS)

    typed = [
        *keys,
        "command",
        "index",
        "many",
        "moon",
        "scrip",
        "script",
        "home",
        "campus",
        "foreign",
    ]
    assert response.status_code in (400, 404)
    assert pseudo.unmarked(response, typed) == []
    assert lookups.to_borrow() == []


def test_mail_holds_no_unmarked_text(submitter, host, settings, mailoutbox):
    settings.SENDS_MAIL, settings.SITE_URL = True, "https://portal.example"
    Submitter.objects.update(language=pseudo.CODE, email="submitter@example.org")
    make_batch(submitter, name="fits")
    host.run_all()
    settle()

    with pseudo.language():
        mail.send_due(timezone.now())

    assert pseudo.unmarked(mailoutbox[0], ["fits"]) == []
    assert pseudo.unmarked(mailoutbox[0]) == [mailoutbox[0].subject]
