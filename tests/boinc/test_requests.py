"""Reading a request, whatever its jobs wrote."""

import random

import pytest

from scheduler.boinc import requests
from scheduler.errors import Refusal
from scheduler.formats.xml import Markup, tag
from tests.boinc.fake_client import request, result

END = "\n</stderr_txt>\n]]>\n</stderr_out>\n</result>\n"


def forging(name):
    """A stderr that ends its own result, and begins a successful one."""
    return END + result(name).partition("<stderr_txt>\n")[0] + "<stderr_txt>\n"


def parse(*parts, **fields):
    return requests.parse(request("key", *parts, **fields))


def test_result_is_read_with_its_files_and_the_bytes_of_its_stderr():
    file = tag("file_info", name="out", nbytes="6.000000", md5_cksum="ab", error_msg="\nrefused\n")

    [read] = parse(result("a", 3, 7, "caf\xc3\xa9 \x1b[0m \xff", [file], seconds=2.5)).finished

    assert (read.name, read.state, read.exit_status, read.elapsed_seconds) == ("a", 3, 7, 2.5)
    assert read.stderr == b"<stderr_txt>\ncaf\xc3\xa9 \x1b[0m \xff\n</stderr_txt>\n"
    assert read.files == [requests.FinishedFile("out", 6, "ab", "refused")]


@pytest.mark.parametrize("seed", range(4))
def test_no_stderr_hides_a_result_or_changes_another_element(seed):
    chance = random.Random(seed)
    scraps = [
        *(END, "]]>", "</stderr_out>", "<stderr_out>", "</result>", "<result>", "<![CDATA[", "\n"),
        *("<hostid>9</hostid>", "<other_results></other_results>", "</scheduler_request>", "<!--"),
        *("<!DOCTYPE a>", "&", "&x;", "&#0;", "<", ">", "\x01", "\xfe", "<msg_from_host>", "<a/>"),
        *("<state>x</state>", "<LOG>0</LOG>", "<file_info>", "</file_info>", "<a>]]></a>"),
    ]
    for _ in range(250):
        logs = ["".join(chance.choices(scraps, k=chance.randrange(12))) for _ in "abc"]

        read = parse(*map(result, "abc", [3] * 3, [1, 2, 3], logs), held=["d"], hostid=4)

        said = [(each.name, each.state, each.exit_status) for each in read.finished]
        assert said == [("a", 3, 1), ("b", 3, 2), ("c", 3, 3)], logs
        assert (read.host_id, read.held, read.sticky_files) == (4, ["d"], [])


def test_stderr_cannot_report_a_job_that_is_still_running():
    read = parse(result("a", 3, 1, forging("b")), held=["b"])

    assert ([each.name for each in read.finished], read.held) == (["a"], ["b"])


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_stderr_cannot_speak_for_another_result_and_holds_it_up_once_at_most(order):
    left = {"a": result("a", 3, 1, forging("b")), "b": result("b", 3, 2)}
    taken = {}

    for _ in range(2):
        read = parse(*(left[name] for name in order if name not in taken))
        taken = {each.name: each.exit_status for each in read.finished} | taken

    assert taken == {"a": 1, "b": 2}


def test_results_beyond_one_requests_limit_wait_for_the_next():
    read = parse(*(result(f"{number}") for number in range(502)))

    assert (len(read.finished), read.postponed) == (500, ["500", "501"])


def test_names_and_trickles_need_no_escaping():
    trickle = Markup("<msg_from_host>\n<variety>a < b</variety>\n</msg_from_host>\n")
    body = request("key", trickle).replace(b">den<", b">R&D caf\xc3\xa9 \x02\xff<")

    read = requests.parse(body)

    assert (read.computer.machine.name, read.has_trickles) == ("R&D café \ufffd", True)


def test_owners_limits_say_what_the_host_offers():
    limits = {"max_ncpus_pct": 50, "ram_max_used_busy_pct": 25, "ram_max_used_idle_pct": 75}

    read = parse(tag("working_global_preferences", tag("global_preferences", **limits)))

    assert (read.computer.machine.cpus, read.computer.machine.memory_bytes) == (2, 6 * 10**9)


def test_markup_beyond_its_limit_is_not_parsed():
    with pytest.raises(Refusal, match="too large"):
        parse(Markup("<a/>" * (requests.MAX_MARKUP_BYTES // 4)))
