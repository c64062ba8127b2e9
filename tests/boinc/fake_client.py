"""Requests as a BOINC client words them, and a client that sends them and runs nothing."""

import itertools

from django.test import Client
from django.urls import reverse
from lxml import etree

from scheduler.formats.xml import Markup, tag
from scheduler.hosts import enrolling
from scheduler.hosts.models import Host

LINUX, WINDOWS = "x86_64-pc-linux-gnu", "windows_x86_64"
_numbers = itertools.count(1)


def result(name, state=5, exit_status=0, stderr="", files=(), seconds=1):
    """``stderr`` is pasted in as the client does it. Its characters stand for bytes."""
    text = "".join(char if char < "\x80" else f"&#{ord(char)};" for char in stderr)
    log = (
        "\n<core_client_version>7.20.5</core_client_version>\n"
        f"<![CDATA[\n<stderr_txt>\n{text}\n</stderr_txt>\n]]>\n"
    )
    times = {"final_cpu_time": f"{seconds:f}", "final_elapsed_time": f"{seconds:f}"}
    parts = [tag("stderr_out", Markup(log)), *files]
    return tag("result", *parts, name=name, **times, exit_status=exit_status, state=state)


def gpu(element="coproc_cuda", idle=1, seconds=5000):
    wish = {"req_secs": seconds, "req_instances": idle}
    return tag("coprocs", tag(element, count=1, name="Some GPU", **wish))


def request(key, *parts, held=(), idle=0, seconds=0, info=None, **fields):
    """``info`` adds to ``host_info``, and ``fields`` to the root."""
    computer = {"domain_name": "den", "p_ncpus": 4, "m_nbytes": "8000000000.000000"} | (info or {})
    version = {"core_client_major_version": 7, "core_client_minor_version": 20}
    fields = version | {"core_client_release": 5, "platform_name": LINUX} | fields
    return tag(
        "scheduler_request",
        tag("authenticator", key),
        tag("host_info", **computer),
        *parts,
        tag("other_results", *(tag("other_result", name=name, app_version=0) for name in held)),
        work_req_seconds=f"{seconds:f}",
        cpu_req_secs=f"{seconds:f}",
        cpu_req_instances=f"{idle:f}",
        **fields,
    ).encode()


class Answer:
    def __init__(self, body):
        self.root = etree.fromstring(body)
        self.work = self.all("result[wu_name]/name")
        self.acknowledged = self.all("result_ack/name")
        self.aborted = self.all("result_abort/name")
        self.said = " ".join(self.all("message"))
        self.notices = " ".join(self.all("message[@priority='notice']"))

    def all(self, path):
        return [element.text for element in self.root.xpath(path)]

    def number(self, path):
        return next(map(float, self.all(path)), None)


def post(body, **extra):
    kind = "application/x-www-form-urlencoded"
    response = Client(enforce_csrf_checks=True).post(
        reverse("boinc-scheduler"), body, kind, **extra
    )
    assert response.status_code == 200
    return Answer(response.content)


class FakeClient:
    """``parts``, ``info`` and ``fields`` go into each of its requests."""

    def __init__(self, *parts, key=None, pool="home", owner=None, info=None, **fields):
        self.key = key or enrolling.issue_token(pool, owner)
        self.info = {"host_cpid": f"{next(_numbers):032x}"} | (info or {})
        self.parts, self.fields = parts, fields
        self.id, self.seqno, self.held = 0, 0, []

    @property
    def row(self):
        return Host.objects.get(pk=self.id)

    def call(self, *parts, **wishes):
        fields = self.fields | {"hostid": self.id, "rpc_seqno": self.seqno} | wishes
        answer = post(
            request(self.key, *self.parts, *parts, held=self.held, info=self.info, **fields)
        )
        self.seqno += 1
        if number := answer.number("hostid"):
            self.id, self.seqno = int(number), 0
        self.held += answer.work
        return answer

    def ask(self, idle=4, seconds=1):
        return self.call(idle=idle, seconds=seconds)

    def report(self, name, *outcome, **details):
        self.held = [each for each in self.held if each != name]
        return self.call(result(name, *outcome, **details))
