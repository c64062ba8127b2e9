import base64
import csv
import io
import re
from datetime import date
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import Group
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from portal.accounts import mail as sending
from scheduler.admission import dates, rosters
from scheduler.admission.invitations import Terms
from scheduler.admission.models import Invitation
from scheduler.errors import Refusal
from scheduler.submitters.models import Submitter
from tests.accounts.conftest import in_days, sign_up
from tests.factories import make_submitter
from tests.pages.reading import words

ROSTER = "/admin/scheduler/invitation/roster/"


def plan(text, **terms):
    return rosters.plan(io.BytesIO(text.encode()), Terms(**terms), name="class.csv")


def preview(console, text):
    file = SimpleUploadedFile("class.csv", text.encode())
    terms = {"group": "class", "fate": "keep", "expires_at": in_days(7).date()}
    return console.post(ROSTER, terms | {"file": file, "quota_bytes": "1GB"})


def admit(console, text):
    form = preview(console, text).context["form"]
    return console.post(ROSTER, form.data | {"confirmed": "1"})


def downloaded(page):
    content = base64.b64decode(re.search(r'base64,(.*?)"', page.text)[1])
    return list(csv.DictReader(content.decode("utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    "text",
    [
        "email,name,end date,scripts\none@example.org,Given Family,2099-06-30,yes\n",
        "\ufeffE-Mail;Vorname;Name;End_Date;Scripts\r\nOne@Example.org;Given;Family;30.06.2099;x\r\n",
        "Class list\n\nEmail address\tFull name\tUntil\tScript\n\t\t\t\n"
        'one@example.org\t"Family, Given"\t6/30/2099\tTRUE\n',
    ],
)
def test_roster_is_read_as_people_save_it(site, text):
    [(person, _account)] = plan(text).places

    assert (person.email, person.name) == ("one@example.org", "Given Family")
    assert (person.terms.ends_at.date(), person.terms.scripts) == (date(2099, 6, 30), True)


@pytest.mark.parametrize(
    "text",
    ["2031/6/30", "30/06/2031", "June 30th, 2031", "30-Jun-31", "20310630", "2031-06-30T00:00:00Z"],
)
def test_date_with_one_reading_is_read(text):
    assert dates.read(text) == date(2031, 6, 30)


@pytest.mark.parametrize("text", ["01/02/2031", "27-06-30", "June 2031", "47000", "2031-02-30"])
def test_date_with_two_readings_or_none_is_refused(text):
    with pytest.raises(Refusal, match=text):
        dates.read(text)


def test_every_fault_is_named_by_line_and_nothing_is_made(console):
    make_submitter("taken", email="taken@example.org")
    Submitter.objects.create(username="gone", email="gone@example.org", is_active=False)
    lines = {
        "good@example.org,,,": None,
        "nonsense,,,": "valid email",
        "a@example.org,,01/02/2099,": "could be 2099-01-02 or 2099-02-01",
        "b@example.org,,2001-01-01,": "is past",
        "c@example.org,,,10": "with its unit",
        "GOOD@example.org,,,": "on line 2 too",
        "d@example.org,Taken,,": "another email address",
        ",gone,,": "deactivated",
        "gone@example.org,,,": "deactivated",
        ",,2099-01-01,": "Give an email address",
        "e@example.org,two words,,": "valid username",
    }

    page = preview(console, "\n".join(["email,username,end date,quota", *lines]))

    faults = page.context["form"].non_field_errors()
    expected = [(line, fault) for line, fault in enumerate(lines.values(), 2) if fault]
    assert len(faults) == len(expected)
    for line, fault in expected:
        assert any(f.startswith(f"Line {line}: ") and fault in f for f in faults), fault
    assert not Invitation.objects.exists()


@pytest.mark.parametrize(
    ("text", "fault"),
    [("", "a line for each person"), ("name\nOne\n", "“email”"), ("email,mail\na,b\n", "the same")],
)
def test_file_that_is_no_roster_is_refused(site, text, fault):
    with pytest.raises(Refusal, match=fault):
        plan(text)


def test_preview_changes_nothing_and_names_unused_columns(console):
    page = preview(console, "email,Qouta\none@example.org,5GB\n")

    assert "not used: Qouta" in words(page)
    assert not Invitation.objects.exists()
    assert not Group.objects.exists()


def test_without_mail_the_links_are_a_safe_download(console, client):
    [row] = downloaded(admit(console, "email,username,last name\none@example.org,one,=1+1\n"))

    client.get(path := urlsplit(row["link"]).path)
    assert client.get("/signup/").context["form"]["email"].value() == "one@example.org"
    sign_up(client, "one")

    assert row["last_name"] == "'=1+1"
    one = Submitter.objects.get(groups__name="class")
    assert (one.may_submit, one.quota_bytes, one.last_name) == (True, 10**9, "=1+1")
    assert Client().get(path).status_code == 410


def test_with_mail_each_gets_their_own_link(console, with_mail, mailoutbox):
    page = admit(console, "email,username\none@example.org,\ntwo@example.org,\n,three\n")

    links = {re.search(r"https://batch.example.org/join/\S+", mail.body)[0] for mail in mailoutbox}
    assert [mail.to for mail in mailoutbox] == [["one@example.org"], ["two@example.org"]]
    assert len(links) == 2
    assert [row["username"] for row in downloaded(page)] == ["three"]


def test_submitter_only_gains_and_a_volunteer_must_use_their_link(console, admin, volunteer):
    page = admit(console, f"username,email,end date\nAdmin,,2099-01-01\n,{volunteer.email},\n")

    admin.refresh_from_db()
    volunteer.refresh_from_db()
    assert (admin.groups.get().name, admin.ends_at, admin.quota_bytes) == ("class", None, 10**10)
    assert not volunteer.may_submit
    assert [row["email"] for row in downloaded(page)] == [volunteer.email]


def test_claiming_an_address_on_the_roster_gains_nothing(console):
    claimant = make_submitter("claimant", scripts=False, email="one@example.org")

    page = admit(console, "email,scripts\none@example.org,yes\n")

    claimant.refresh_from_db()
    assert (claimant.scripts, claimant.groups.count()) == (False, 0)
    assert [row["email"] for row in downloaded(page)] == ["one@example.org"]


def test_preview_shows_what_a_submitter_will_have(console, submitter):
    Submitter.objects.filter(pk=submitter.pk).update(ends_at="2099-06-30T12:00Z")

    page = preview(console, "username,end date\nsubmitter,2098-01-01\n")

    assert "existing submitter class 10 GB yes June 30, 2099" in words(page)


def test_links_that_a_slow_mail_server_leaves_are_a_download(
    console, with_mail, mailoutbox, monkeypatch
):
    monkeypatch.setattr(sending, "MAX_SECONDS", 0)
    monkeypatch.setattr(rosters, "AT_ONCE", 2)

    page = admit(console, "email\n1@example.org\n2@example.org\n3@example.org\n")

    assert [mail.to for mail in mailoutbox] == [["1@example.org"]]
    assert [row["email"] for row in downloaded(page)] == ["2@example.org", "3@example.org"]


def test_same_roster_again_replaces_the_unused_links(console, client):
    rows = [downloaded(admit(console, "email\none@example.org\n"))[0] for _time in range(2)]

    assert [client.get(row["link"]).status_code for row in rows] == [410, 302]
