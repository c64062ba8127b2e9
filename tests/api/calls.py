"""Requests as clients make them, and what tests ask of the answers."""

import base64
import csv
import hashlib
import io
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from threading import Barrier

from django.conf import settings
from django.db import connection
from rest_framework.test import APIClient

from scheduler.submitters import accounts, quota

BATCHES = "/api/v1/batches/"
UPLOADS = "/api/v1/uploads/"
TUS = {"Tus-Resumable": "1.0.0"}
MULTIPART = "multipart/form-data; boundary=edge"
BIG = 40_000
"""A size that is stored as a file, and not in the database."""


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def client_of(submitter):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {accounts.issue_token(submitter, 'tests')}")
    return client


def url_of(batch, route=""):
    return f"{BATCHES}{batch.pk}/{route}"


def set_quota(submitter, size):
    submitter.quota_bytes = size
    submitter.save()


def used(submitter):
    return quota.current(submitter.pk).used_bytes


def incoming():
    return set(settings.INCOMING_DIR.iterdir())


def form_body(*parts):
    """Each part is ``"name=text"`` or ``(name, filename, bytes)``, as after curl's ``-F``."""
    body = b""
    for part in parts:
        if isinstance(part, str):
            name, _, text = part.partition("=")
            label, data = f'name="{name}"', text.encode()
        else:
            label, data = f'name="{part[0]}"; filename="{part[1]}"', part[2]
        body += f"--edge\r\nContent-Disposition: form-data; {label}\r\n\r\n".encode() + data
        body += b"\r\n"
    return body + b"--edge--\r\n"


def post_form(api, *parts, url=BATCHES, **options):
    return api.generic("POST", url, form_body(*parts), MULTIPART, **options)


def arriving(stream):
    """The keywords of a request whose body comes from ``stream``, whatever length it states."""
    return {"wsgi.input": io.BytesIO(stream) if isinstance(stream, bytes) else stream}


def begin_upload(api, length, **metadata):
    pairs = (f"{key} {base64.b64encode(text.encode()).decode()}" for key, text in metadata.items())
    headers = {"Upload-Length": str(length), "Upload-Metadata": ",".join(pairs)}
    return api.post(UPLOADS, headers=TUS | headers)


def patch(api, url, offset, data, **options):
    headers = TUS | {"Upload-Offset": str(offset)}
    kind = "application/offset+octet-stream"
    return api.generic("PATCH", url, data, kind, headers=headers, **options)


def offset_of(api, url):
    return int(api.head(url, headers=TUS)["Upload-Offset"])


def upload(api, data, **metadata):
    url = begin_upload(api, len(data), **metadata)["Location"]
    assert patch(api, url, 0, data).status_code == 204
    return url


def submit(api, **keys):
    return api.post(BATCHES, {"command": ["true"]} | keys, format="json")


def refusal(response):
    """The status and code of an answer, which must be a well-formed problem."""
    assert response["Content-Type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == response.status_code
    assert problem["title"] == HTTPStatus(response.status_code).phrase
    assert problem["detail"] == "\n".join(fault["detail"] for fault in problem["errors"]) != ""
    return response.status_code, problem["code"]


def download(api, url, **headers):
    response = api.get(url, headers=headers)
    assert response.status_code == (206 if "Range" in headers else 200)
    return b"".join(response.streaming_content)


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert len(set(archive.namelist())) == len(archive.namelist())
        return {name: archive.read(name) for name in archive.namelist()}


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def race(*actions):
    """Start the actions together, each with a connection of its own, and return their results."""
    start = Barrier(len(actions))

    def run(action):
        try:
            start.wait()
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))
