"""Files by physical name through job_file.php, and outputs through get_output.php."""

import io
import tarfile
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from batchyard import wire
from scheduler.files import uploads
from scheduler.submitters import quota
from scheduler.submitters.models import Submitter
from tests.boinc import scripting
from tests.boinc.scripting import Script, error_of, file, job, unzipped
from tests.factories import FakeHost

BIG = bytes(range(256)) * 100


@pytest.fixture
def script(submitter, tmp_path):
    scripting.make_templated_app(tmp_path / "pair")
    return Script(submitter)


def test_names_are_each_submitters_own_and_content_is_charged_once(script, submitter, outsider):
    other = Script(outsider)

    script.upload({"a": BIG, "b c.txt": BIG, "empty": b""})
    other.upload({"a": b"theirs"})

    assert script.absent("x", "a", "b c.txt", "empty", "y") == ["x", "y"]
    assert other.absent("a", "empty") == ["empty"]
    assert quota.current(submitter.pk).used_bytes == len(BIG)


def test_nothing_absent_is_not_an_empty_element(script):
    assert script.ok("query_files").find("absent_files").text == "\n"
    assert script.upload({})[0].tag == "success"


def test_name_always_means_the_same_content(script):
    script.upload({"a": b"one"})

    assert script.upload({"a": b"one"})[0].tag == "success"
    assert "different file called “a”" in error_of(script.upload({"new": b"", "a": b"two"}))
    assert script.absent("new") == ["new"]


def test_bad_names_and_counts_are_refused(script):
    for name in ("../x", "..", ".", "a/b", "", "é", "x" * 256):
        assert error_of(script.upload({name: b"x"})).startswith("bad filename")
    assert "number of files is 2" in error_of(
        script.call("upload_files", phys_name="a", files=[b"1", b"2"])
    )


def test_quota_holds_for_uploads_and_inline_files(script, submitter):
    Submitter.objects.update(quota_bytes=1000)

    replies = [script.upload({"a": b"x" * size}) for size in (1001, 500_000)]
    inline = job("j", file("x" * 1001), file(""))
    replies.append(script.call("submit_batch", scripting.batch(inline)))

    assert [reply.findtext("error/error_code") for reply in replies] == ["quota_exceeded"] * 3
    assert quota.current(submitter.pk).used_bytes == 0


def test_file_goes_once_its_time_has_passed_and_no_batch_has_it(script):
    day, names = 86400, ("plain", "dated", "renewed", "tied")
    batch = script.create()
    script.upload({"plain": b"1", "renewed": b"2"})
    script.upload({"dated": b"3"}, delete_time=time.time() + 5 * day)
    script.upload({"tied": b"4"}, batch_id=batch.pk)
    script.absent("renewed", delete_time=time.time() + 9 * day)

    def gone_after(days):
        uploads.remove_abandoned(timezone.now() + timedelta(days=days))
        return script.absent(*names, delete_time=1)

    assert gone_after(1) == []
    assert gone_after(6) == ["plain", "dated"]
    script.ok("retire_batch", batch_id=batch.pk)
    assert gone_after(6) == ["plain", "dated", "tied"]


def test_usage_page_lists_a_file_and_deletes_it(script, submitter, client):
    script.upload({"genome.fa": BIG})
    client.force_login(submitter)

    assert "genome.fa" in client.get("/usage/").text
    client.post(f"/uploads/{submitter.uploads.get().pk}/delete/")
    assert script.absent("genome.fa") == ["genome.fa"]


def test_outputs_come_by_number_and_in_flat_archives(script, submitter, host):
    batch = script.submit(*map(job, ["a_1", "b", "c"]))
    first, second = host.take(2)
    host.finish(first, {"answer": BIG}, stdout=b"no output")
    host.finish(second, {"answer": b"42", "notes": b"n"})
    a, b, c = script.ok("query_batch", batch_id=batch.pk).iterfind("job")
    one, two = (each.findtext("canonical_instance_id") for each in (a, b))

    def signed(cmd, name, subject, **more):
        return script.get(cmd=cmd, auth_str=script.signed(subject), **{name: subject}, **more)

    assert signed("result_file", "result_name", "a_1_0", file_num=1).getvalue() == BIG
    unwritten = signed("result_file", "result_name", "a_1_0", file_num=0)
    assert (unwritten.status_code, unwritten.text[:7]) == (404, "ERROR: ")
    by_key = script.get(cmd="workunit_file", wu_name="b", file_num=0, auth_str=script.key)
    assert by_key.getvalue() == b"n"
    of_b = {f"b_0_r{two}_0": b"n", f"b_0_r{two}_1": b"42"}
    assert unzipped(signed("workunit_files", "wu_id", b.findtext("id"))) == of_b
    assert unzipped(signed("workunit_files", "wu_id", c.findtext("id"))) == {}
    assert unzipped(signed("batch_files", "batch_id", batch.pk)) == {f"a_1_0_r{one}_1": BIG} | of_b

    named = {"a_1_0__answer": BIG, "b_0__notes": b"n", "b_0__answer": b"42"}
    newer = script.get("get_output2.php", cmd="batch", batch_id=batch.pk, auth=script.key)
    assert unzipped(newer) == named
    script.client.force_login(submitter)
    assert len(unzipped(script.get("get_output2.php", cmd="result", result_id=two))) == 2
    page = script.get("get_output3.php", action="get_file", result_id=two, index=1)
    assert page.getvalue() == b"42"
    tar = script.get("get_output3.php", action="get_batch_tar", batch_id=batch.pk).getvalue()
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        assert {each.name: archive.extractfile(each).read() for each in archive} == named


@pytest.mark.parametrize("state", ["interrupted", "disagreed", "invalid", "failed"])
def test_first_instance_stands_for_the_result_if_another_overtook_it(script, host, state):
    script.submit(job("j"))
    host.finish(host.take()[0], outcome=wire.Outcome.INTERRUPTED)
    FakeHost("lab-2").run_all(lambda _: {"outputs": {"answer": b"42"}})
    host.row.attempts.update(state=state)

    link = {"result_name": "j_0", "file_num": 1, "auth_str": script.signed("j_0")}

    assert script.get(cmd="result_file", **link).getvalue() == b"42"
