"""Doing with a reply what the BOINC client does: download, run in a slot, upload and report."""

import hashlib
import subprocess
import uuid
from urllib.parse import urlsplit

from django.test import Client
from django.utils import timezone

from batchyard import wire
from scheduler.boinc import results, work
from scheduler.boinc.requests import Finished, FinishedFile
from scheduler.dispatch import syncing
from scheduler.formats import xml
from scheduler.policy import targets
from tests.factories import FakeHost, make_app

LINUX, WINDOWS = "x86_64-pc-linux-gnu", "windows_x86_64"
CHANNEL = 1024


def local(url):
    return "{0.path}?{0.query}".format(urlsplit(url))


def post(url, body):
    """The fields of the upload handler's answer."""
    response = Client(enforce_csrf_checks=True).post(
        local(url), body, content_type="application/x-www-form-urlencoded"
    )
    assert response.status_code == 200
    return {field.tag: field.text for field in xml.parse(response.content)}


def send(url, data, offset=0, stop=None, md5=None):
    """Upload ``data[offset:stop]``, and return the status."""
    head = (
        "<data_server_request>\n<file_upload>\n<file_info>\n<name>x</name>\n</file_info>\n"
        f"<nbytes>{len(data)}</nbytes>\n"
        f"<md5_cksum>{md5 or hashlib.md5(data).hexdigest()}</md5_cksum>\n"
        f"<offset>{offset}</offset>\n<data>\n"
    )
    return int(post(url, head.encode() + data[offset:stop])["status"])


def held(url):
    body = b"<data_server_request>\n<get_file_size>x</get_file_size>\n</data_server_request>\n"
    return int(post(url, body)["file_size"])


class Task:
    """One ``result`` of a reply."""

    def __init__(self, reply, result):
        self.reply, self.result, self.name = reply, result, result.findtext("name")
        [self.workunit] = reply.xpath(f"workunit[name='{self.name}']")
        keys = ("platform", "version_num", "plan_class")
        [self.version] = [
            version
            for version in reply.iterfind("app_version")
            if version.findtext("app_name") == self.workunit.findtext("app_name")
            and all(version.findtext(key) == result.findtext(key) for key in keys)
        ]
        self.uploads = [self.info(ref).findtext("upload_url") for ref in result.iter("file_ref")]

    def info(self, ref):
        [info] = self.reply.xpath(f"file_info[name='{ref.findtext('file_name')}']")
        return info

    def download(self, ref):
        info = self.info(ref)
        response = Client().get(local(info.findtext("download_url")))
        assert response.status_code == 200
        data = response.getvalue()
        assert hashlib.md5(data).hexdigest() == info.findtext("md5_cksum")
        assert len(data) == int(info.findtext("nbytes"))
        return data

    def lay_out(self, folder):
        """Make the slot, and return the command that the client would run in it."""
        project, self.slot = folder / "projects" / "site", folder / "slots" / self.name
        project.mkdir(parents=True, exist_ok=True)
        self.slot.mkdir(parents=True)
        (self.slot / "boinc_mmap_file").write_bytes(bytes(8 * CHANNEL))
        for ref in [*self.version.iter("file_ref"), *self.workunit.iter("file_ref")]:
            path = f"../../projects/site/{ref.findtext('file_name')}"
            (self.slot / path).write_bytes(self.download(ref))
            if ref.find("main_program") is None:
                link = f"<soft_link>{path}</soft_link>\n"
                (self.slot / ref.findtext("open_name")).write_text(link)
            else:
                (self.slot / path).chmod(0o755)
                program = path
        return [program, *self.workunit.findtext("command_line", "").split()]

    def start(self, folder, before=(), env=None):
        command = [*before, *self.lay_out(folder)]
        with (self.slot / "stderr.txt").open("ab") as stderr:
            return subprocess.Popen(command, cwd=self.slot, stderr=stderr, env=env)

    def tell(self, message):
        with (self.slot / "boinc_mmap_file").open("r+b") as memory:
            memory.write(b"\x01%b\0" % message.encode())

    def channel(self, number):
        """Its waiting message, if any."""
        data = (self.slot / "boinc_mmap_file").read_bytes()[number * CHANNEL :]
        return data[1:].partition(b"\0")[0].decode() if data[0] else None

    def run(self, folder, **how):
        """Run it to its end, upload its bundle, and return what the client would report."""
        assert self.start(folder, **how).wait(60) == 0, (self.slot / "stderr.txt").read_text()
        assert (self.slot / "boinc_finish_called").exists()
        if has_bundle := (self.slot / "bundle").exists():
            assert send(self.uploads[0], (self.slot / "bundle").read_bytes()) == 0
        printed = (self.slot / "stderr.txt").read_bytes()
        return self.finished(printed=printed, sent=[0] if has_bundle else [])

    def finished(self, state=5, status=0, *, printed=b"", message="", sent=(), seconds=2.0):
        said = f"<message>\n{message}</message>\n" if message else ""
        stderr = b"%b<stderr_txt>\n%b</stderr_txt>\n" % (said.encode(), printed)
        files = [FinishedFile(f"{self.name}_{slot}") for slot in sent]
        return Finished(self.name, state, status, seconds, seconds, 0, stderr, files)


class Computer:
    """A BOINC host, which speaks to the actions behind the scheduler's route."""

    def __init__(self, name="pc", platform=LINUX, has=()):
        self.row = FakeHost(name, platform=platform, allow_scripts=False).row
        self.row.targets = " ".join(targets.of_boinc_client([platform], has))
        self.row.client = "boinc"
        self.row.save()
        self.held = set()

    def exchange(self, reports=(), ahead=0, gpu=""):
        self.held -= {report.attempt for report in reports}
        request = wire.SyncRequest(
            wire.VERSION,
            uuid.uuid4().hex,
            ahead=ahead,
            held=[wire.Held(key) for key in self.held],
            reports=list(reports),
        )
        exchange = syncing.exchange(self.row, request, timezone.now(), gpu)
        self.held |= {attempt.key for attempt in exchange.given}
        return exchange

    def take(self, count=1, gpu=""):
        exchange = self.exchange(ahead=count, gpu=gpu)
        text = work.describe(exchange.given, exchange.site, "http://testserver/")
        reply = xml.parse(f"<reply>{text}</reply>".encode())
        return [Task(reply, result) for result in reply.iterfind("result")]

    def report(self, *finished):
        return self.exchange(results.reports(self.row, list(finished))).reply


INPUT_TEMPLATE = """
<file_info><sticky/></file_info>
<workunit>
    <file_ref><open_name>in</open_name></file_ref>
    <command_line>--fast "a b"</command_line>
    <rsc_fpops_est>6e10</rsc_fpops_est><rsc_fpops_bound>7e13</rsc_fpops_bound>
    <rsc_disk_bound>8e6</rsc_disk_bound><rsc_memory_bound>9e6</rsc_memory_bound>
</workunit>
"""
OUTPUT_TEMPLATE = """
<file_info><name><OUTFILE_0/></name><max_nbytes>100000</max_nbytes></file_info>
<file_info><name><OUTFILE_1/></name></file_info>
<result>
    <file_ref><file_name><OUTFILE_0/></file_name><open_name>out</open_name></file_ref>
    <file_ref>
        <file_name><OUTFILE_1/></file_name><open_name>extra</open_name><copy_file/><optional/>
    </file_ref>
</result>
"""


def make_native_app(folder, target=WINDOWS, program="MZ"):
    """An app on BOINC's API, with the input “in” and the outputs “out” and, optionally, “extra”."""
    toml = f"""
    name = "native"
    boinc_api = true
    input_template = "inputs"
    output_template = "outputs"
    [platforms.{target}]
    command = ["./main.exe"]
    files = ["main.exe", "job.xml"]
    """
    files = {"main.exe": program, "job.xml": "<job_desc/>"}
    return make_app(folder, toml, inputs=INPUT_TEMPLATE, outputs=OUTPUT_TEMPLATE, **files)


def make_plain_app(folder, script="true", name="plain", more='outputs = ["out/"]'):
    toml = f'name = "{name}"\ncommand = ["./run"]\nfiles = ["run"]\n{more}'
    return make_app(folder, toml, run=f"#!/bin/sh\n{script}\n")
