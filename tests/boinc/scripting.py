"""Calling as BOINC's submission clients do."""

import hashlib
import io
import zipfile
from urllib.parse import urlencode
from xml.etree import ElementTree

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from scheduler.batches.models import Batch
from scheduler.formats.xml import Markup, tag
from scheduler.remote import keys
from tests.factories import make_app

INPUT_TEMPLATE = """<input_template>
<file_info/><file_info><executable/></file_info>
<workunit>
<file_ref><open_name>in</open_name></file_ref><file_ref><open_name>tool</open_name></file_ref>
<rsc_disk_bound>5e6</rsc_disk_bound>
</workunit></input_template>"""
OUTPUT_TEMPLATE = """<output_template>
<file_info><name><OUTFILE_0/></name></file_info><file_info><name><OUTFILE_1/></name></file_info>
<result>
<file_ref><file_name><OUTFILE_0/></file_name><open_name>notes</open_name><optional/></file_ref>
<file_ref><file_name><OUTFILE_1/></file_name><open_name>answer</open_name></file_ref>
</result></output_template>"""


def make_templated_app(folder):
    toml = """
        name = "pair"
        command = ["run"]
        input_template = "i"
        output_template = "o"
    """
    return make_app(folder, toml, i=INPUT_TEMPLATE, o=OUTPUT_TEMPLATE)


def file(source, mode="inline"):
    return tag("input_file", mode=mode, source=source)


def job(name=None, *children, **fields):
    """A job of the app ``pair``, with both its inputs unless it is given other children."""
    return tag("job", *(children or [file(f"for {name}"), file("tool")]), name=name, **fields)


def error_of(reply):
    assert reply[0].tag == "error"
    assert reply[0].findtext("error_num") == "-1"
    return reply[0].findtext("error_msg")


def fields_of(element):
    return {child.tag: child.text for child in element}


def unzipped(response):
    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


class Script:
    def __init__(self, submitter=None, key=None):
        self.key = keys.reveal(submitter) if submitter else key
        self.client = Client(enforce_csrf_checks=True)

    def post(self, document, page="submit_rpc_handler.php", files=None):
        """With ``files``, even none, the form is multipart."""
        if files is None:
            body = urlencode({"request": document})
            response = self.client.post(f"/{page}", body, "application/x-www-form-urlencoded")
        else:
            parts = {f"file_{n}": SimpleUploadedFile("x", data) for n, data in enumerate(files)}
            response = self.client.post(f"/{page}", {"request": document, **parts})
        assert response.status_code == 200
        assert response["Content-Type"].startswith("text/xml")
        return ElementTree.XML(response.getvalue())

    def call(self, operation, /, *children, files=None, **fields):
        page = "job_file.php" if operation.endswith("_files") else "submit_rpc_handler.php"
        reply = self.post(tag(operation, *children, authenticator=self.key, **fields), page, files)
        assert reply.tag == operation
        return reply

    def ok(self, operation, /, *children, **fields):
        reply = self.call(operation, *children, **fields)
        assert reply.find("error") is None, error_of(reply)
        return reply

    def submit(self, *jobs, **fields):
        reply = self.ok("submit_batch", batch(*jobs, **fields))
        return Batch.objects.get(pk=reply.findtext("batch_id"))

    def create(self, **fields):
        reply = self.ok("create_batch", **{"app_name": "pair"} | fields)
        return Batch.objects.get(pk=reply.findtext("batch_id"))

    def upload(self, files, **fields):
        return self.call("upload_files", *each("phys_name", files), files=files.values(), **fields)

    def absent(self, *names, **fields):
        reply = self.ok("query_files", *each("phys_name", names), **fields)
        return [names[int(position.text)] for position in reply.iterfind("absent_files/file")]

    def signed(self, subject):
        return hashlib.md5(f"{self.key}{subject}".encode(), usedforsecurity=False).hexdigest()

    def get(self, page="get_output.php", **query):
        return self.client.get(f"/{page}", query)


def batch(*jobs, **fields):
    return tag("batch", *map(Markup, jobs), **{"app_name": "pair"} | fields)


def each(name, values):
    return [tag(name, value) for value in values]
