"""A sender's requests, and a host's."""

import msgspec
from django.test import TestCase
from rest_framework.test import APIClient

from batchyard import wire
from tests.api.calls import TUS, noise, sha256, upload
from tests.factories import FakeHost

BROADCASTS = "/api/v1/broadcasts/"
DATA = noise(100_000)


class Receiver(FakeHost):
    def __init__(self, name="lab-1", pool="home", **machine):
        super().__init__(name, pool, **{"keeps": [wire.INPUT], "cache_bytes": 10**9} | machine)
        self.http = APIClient(headers={"Authorization": f"Bearer {self.credential}"})

    def get(self, route="", **options):
        return self.http.get(f"/dispatch/v1/broadcasts/{route}", **options)

    def wanted(self):
        return [file["broadcast"] for file in self.get().json()["files"]]

    def read(self, id, offset=0):
        return self.get(f"{id}/stream?offset={offset}").getvalue()

    def tell(self, id, received=0, **progress):
        body = msgspec.json.encode({"received": received, "seconds": 2} | progress)
        return self.http.generic("POST", f"/dispatch/v1/broadcasts/{id}/progress/", body)


def post(api, **keys):
    with TestCase.captureOnCommitCallbacks(execute=True):
        return api.post(BROADCASTS, {"name": "db.bin", "pool": "home"} | keys, format="json")


def broadcast(api, data=DATA, **keys):
    url = upload(api, data)
    made = post(api, sha256=sha256(data), **keys).json()
    api.delete(url, headers=TUS)
    return made


def send(api, url, offset, data=b"", length=None):
    """Django's client would leave out the type of an empty body."""
    headers = TUS | {
        "Upload-Offset": str(offset),
        "Content-Type": "application/offset+octet-stream",
    }
    headers |= {} if length is None else {"Upload-Length": str(length)}
    return api.generic("PATCH", url, data, headers=headers)


def shown(api, id, route=""):
    return api.get(f"{BROADCASTS}{id}/{route}").json()


def states(api, id):
    copies = shown(api, id, "hosts/")["results"]
    return {copy["name"]: (copy["state"], copy["reason_code"]) for copy in copies}
