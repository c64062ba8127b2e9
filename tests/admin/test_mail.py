import smtplib
from datetime import timedelta

import pytest
from django.core.mail.backends.locmem import EmailBackend
from django.utils import timezone

from portal import mail
from scheduler.packages import daily
from scheduler.submitters.models import Notice
from tests.factories import make_batch, make_submitter, settle


@pytest.fixture
def reader(site, settings):
    settings.SENDS_MAIL, settings.SITE_URL = True, "https://portal.example"
    return make_submitter("reader", email="reader@example.org")


def finish_a_batch(submitter, host, name="fits"):
    batch = make_batch(submitter, name=name, array="1-2")
    host.run_all()
    settle()
    return batch


def test_a_finished_batch_is_mailed_once_with_its_address(reader, host, mailoutbox):
    batch = finish_a_batch(reader, host, name="fits\nBcc: other@example.org")

    mail.send_due(timezone.now())
    mail.send_due(timezone.now())

    [message] = mailoutbox
    assert message.recipients() == ["reader@example.org"]
    assert message.subject == "[Batchyard] “fits Bcc: other@example.org” has finished"
    assert message.body == f"2 jobs succeeded.\n\nhttps://portal.example/batches/{batch.pk}/\n"


def test_a_line_break_in_a_translated_subject_loses_no_mail(reader, mailoutbox, monkeypatch):
    monkeypatch.setattr(mail.notices, "subject", lambda notice: "Zugang\ngewährt")
    reader.notices.create(code=Notice.Code.ACCESS_GRANTED)

    mail.send_due(timezone.now())

    assert [message.subject for message in mailoutbox] == ["[Batchyard] Zugang gewährt"]


def test_the_days_packages_come_in_one_message(reader, host, mailoutbox):
    finish_a_batch(reader, host, "first")
    finish_a_batch(reader, host, "second")

    daily.run(timezone.now())
    mail.send_due(timezone.now())

    assert mailoutbox[-1].subject == "[Batchyard] 2 new packages"
    assert "“first”, package 1: 2 results" in mailoutbox[-1].body
    assert "“second”, package 1: 2 results" in mailoutbox[-1].body


def test_setting_up_mail_later_sends_no_old_notices(reader, host, mailoutbox, settings):
    settings.SENDS_MAIL = False
    finish_a_batch(reader, host)
    mail.send_due(timezone.now())

    settings.SENDS_MAIL = True
    mail.send_due(timezone.now())

    assert mailoutbox == []


def test_mail_waits_while_its_server_is_down(reader, host, mailoutbox, monkeypatch):
    finish_a_batch(reader, host)

    def down(self):
        raise ConnectionRefusedError

    with monkeypatch.context() as patch:
        patch.setattr(EmailBackend, "open", down)
        with pytest.raises(ConnectionRefusedError):
            mail.send_due(timezone.now())
    mail.send_due(timezone.now() + timedelta(hours=1))

    assert len(mailoutbox) == 1


@pytest.mark.parametrize(("code", "tried_again"), [(550, False), (450, True)])
def test_a_refused_address_holds_up_nobody_else(
    reader, host, mailoutbox, monkeypatch, code, tried_again
):
    finish_a_batch(make_submitter("gone", email="gone@example.org"), host)
    finish_a_batch(reader, host)
    deliver = EmailBackend.send_messages

    def picky(self, messages):
        if messages[0].to == ["gone@example.org"]:
            raise smtplib.SMTPRecipientsRefused({"gone@example.org": (code, b"No")})
        return deliver(self, messages)

    monkeypatch.setattr(EmailBackend, "send_messages", picky)
    mail.send_due(timezone.now())

    assert [message.to for message in mailoutbox] == [["reader@example.org"]]
    assert Notice.objects.filter(mailed=False).exists() == tried_again
