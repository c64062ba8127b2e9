"""Who gets through BOINC's submission pages, and what becomes of requests that are no good."""

import re

import pytest
from django.contrib.auth.models import Group
from django.core import checks
from django.db import connection

from scheduler.admission import ending
from scheduler.batches import sharing
from scheduler.batches.models import Batch
from scheduler.hosts import enrolling
from scheduler.remote import keys
from scheduler.submitters import accounts
from scheduler.submitters.models import Fate, Submitter
from submit_api.boinc import calls, views
from tests.boinc import scripting
from tests.boinc.scripting import Script, batch, error_of, job


@pytest.fixture
def script(submitter, tmp_path):
    scripting.make_templated_app(tmp_path / "pair")
    return Script(submitter)


def test_no_operation_but_ping_works_without_the_submit_key(script, submitter, host):
    others = [accounts.issue_token(submitter, "rest"), enrolling.issue_token("foreign", submitter)]
    operations = {*views.BATCH_OPERATIONS, *views.FILE_OPERATIONS} - {"ping"}

    for operation in operations:
        assert error_of(Script().call(operation)).startswith("no authenticator")
    for key in [*others, host.credential, script.key[:-1]]:
        assert error_of(Script(key=key).call("query_batches")).startswith("bad authenticator")
    assert Script().post("<ping> </ping>").findtext("success") == "1"


def test_submit_key_opens_nothing_else(script, client):
    headers = {"Authorization": f"Bearer {script.key}"}

    assert client.get("/api/v1/me/", headers=headers).status_code == 401
    assert client.post("/dispatch/v1/enrol/", headers=headers).status_code == 401


def test_batch_is_its_owners_alone_even_if_shared_in_full(script, submitter, outsider, host):
    made = script.submit(job("j"), job("k"), batch_name="b")
    host.finish(host.take()[0], {"notes": b"secret", "answer": b"secret"})
    empty, retired = script.create(), script.create()
    script.ok("retire_batch", batch_id=retired.pk)
    group = Group.objects.create(name="lab")
    group.user_set.add(submitter, outsider)
    sharing.share(made, group, full=True, actor=submitter)
    line = script.ok("query_batch", batch_id=made.pk).find("job")
    job_id, result_id = line.findtext("id"), line.findtext("canonical_instance_id")
    other = Script(outsider)
    other.client.force_login(outsider)

    on_batch = ("query_batch", "abort_batch", "retire_batch", "set_expire_time")
    replies = [
        *(other.call(name, batch_id=made.pk) for name in (*on_batch, *views.FILE_OPERATIONS)),
        *(other.call(name, batch_name="b") for name in (*on_batch, "query_batch2")),
        *(
            other.call(n, job_name="k")
            for n in ("query_completed_job", "abort_jobs", "get_templates")
        ),
        other.call("abort_jobs", job_name=f"{made.pk}/k"),
        other.call("query_batch", batch_id=retired.pk),
        other.call("query_job", job_id=job_id),
        other.call("submit_batch", batch(job(), batch_id=empty.pk)),
    ]
    ids = {"batch_id": made.pk, "wu_id": job_id, "result_id": result_id, "wu_name": "j"}
    signatures = {
        "result_file": other.signed("j_0"),
        "batch_files": other.signed(made.pk),
        "workunit_file": other.key,
        "workunit_files": other.signed(job_id),
    }
    links = [
        *(other.get(cmd=c, auth_str=s, result_name="j_0", **ids) for c, s in signatures.items()),
        *(
            other.get("get_output2.php", cmd=c, **ids)
            for c in ("result", "file", "workunit", "batch")
        ),
        *(
            other.get("get_output3.php", action=f"get_{a}", **ids)
            for a in ("file", "batch_zip", "batch_tar")
        ),
    ]

    assert [reply.tag for reply in replies if not error_of(reply).startswith("no such")] == []
    assert {link.status_code for link in links} == {404}
    assert len(other.ok("query_batches")) == 0
    assert Batch.objects.get(pk=made.pk).state == "active"


def test_link_opens_only_what_it_was_signed_for(script):
    one, two = script.submit(job()), script.submit(job())

    for signature in (script.signed(one.pk), script.key, "", "é"):
        link = script.get(cmd="batch_files", batch_id=two.pk, auth_str=signature)
        assert (link.status_code, link.text[:24]) == (403, "ERROR: bad authenticator")
    assert script.get("get_output2.php", cmd="batch", batch_id=two.pk).status_code == 403


@pytest.mark.parametrize("change", ["revoked", "volunteer", "deactivated"])
def test_key_and_its_links_end_with_the_right_to_submit(change, script, submitter, admin):
    made = script.submit(job())

    if change == "revoked":
        keys.revoke(submitter)
    elif change == "volunteer":
        Submitter.objects.filter(pk=submitter.pk).update(approved=False)
    else:
        ending.deactivate([submitter], Fate.KEEP, actor=admin)
        ending.reactivate(submitter, actor=admin)

    expected = "no submit access" if change == "volunteer" else "bad authenticator"
    link = script.get(cmd="batch_files", batch_id=made.pk, auth_str=script.signed(made.pk))
    assert error_of(script.call("query_batches")).startswith(expected)
    assert error_of(script.upload({"a": b"a"})).startswith(expected)
    assert link.status_code == 403


def test_tokens_page_makes_shows_and_revokes_a_key_that_is_not_stored_in_clear(submitter, client):
    client.force_login(submitter)

    def shown():
        return re.search(r"bys_\w{64}", client.post("/tokens/", {"submit_key": "show"}).text)[0]

    key = shown()
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM scheduler_submitkey")
        assert key[10:] not in str(cursor.fetchall())
    assert key not in client.get("/tokens/").text
    assert shown() == key
    client.post("/tokens/", {"submit_key": "revoke"})
    assert "bad authenticator" in error_of(Script(key=key).call("query_batches"))
    Script(key=shown()).ok("query_batches")


def test_key_that_a_new_site_key_cannot_decrypt_is_replaced_when_shown(submitter, settings):
    old = keys.reveal(submitter)
    settings.SECRET_KEY = "another"

    assert keys.reveal(submitter) != old


def test_paths_may_begin_with_two_slashes(script):
    response = script.client.post("/", {"request": "<ping/>"}, PATH_INFO="//submit_rpc_handler.php")

    assert b"<success>1</success>" in response.content
    assert checks.run_checks(tags=[checks.Tags.urls]) == []  # Or each start would warn of them.


def test_unreadable_request_gets_an_error_as_its_root(script):
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    documents = [
        "",
        "<ping>",
        "<ping>a && b</ping>",
        "<ping>\x00</ping>",
        "<pong/>",
        "<ping>" * 300 + "</ping>" * 300,
        f'<!DOCTYPE ping [<!ENTITY e0 "ha">{laughs}]><ping>&e9;</ping>',
        '<!DOCTYPE ping [<!ENTITY e SYSTEM "no-such-file">]><ping>&e;</ping>',
    ]

    for document in documents:
        for files in (None, []):
            reply = script.post(document, files=files)
            assert (reply.tag, reply.findtext("error_num")) == ("error", "-1")


def test_long_document_is_parsed_only_for_a_good_key_and_within_the_limits(script, monkeypatch):
    unclosed = "<query_files><authenticator>%s</authenticator>" + "<a/>" * 30_000

    def code(key, files=None):
        return script.post(unclosed % key, "job_file.php", files).findtext(".//error_code")

    assert (code("wrong"), code(script.key)) == ("bad_key", "bad_xml")
    monkeypatch.setattr(calls, "MAX_TAGS", 20_000)
    assert code(script.key) == "too_large"
    monkeypatch.undo()
    monkeypatch.setattr(calls, "MAX_BYTES", 110_000)
    assert code(script.key) == code(script.key, [b"x"]) == "too_large"


def test_long_message_is_cut_for_the_cpp_client_and_given_whole_beside(script):
    reply = script.call("submit_batch", batch(*(job("é", target_user=1) for _ in range(20))))

    assert len(error_of(reply).encode()) <= 255
    assert "Job 20:" in reply.findtext("error/error_detail")
