"""Short-lived addresses at which a host reads one file of the bucket, or writes one part."""

import uuid
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import requests
from django.core.files.base import ContentFile

from scheduler.errors import StoreDown

if TYPE_CHECKING:
    from scheduler.files.s3 import Bucket

LIFETIME_SECONDS = 300
"""For a request to start. One that has started may take longer."""

_COPY = "x-amz-copy-source"


class Signer:
    """A part must come with exactly ``headers``, and the size that it was signed for."""

    def __init__(self, bucket: "Bucket", endpoint: str | None, headers: dict[str, str]) -> None:
        self.headers = headers
        self._bucket = bucket
        self._client = bucket.new_resource(endpoint).meta.client
        self._client.meta.events.register("before-sign.s3.UploadPart", self._add_headers)

    def download(self, name: str) -> str:
        return self._sign("get_object", name)

    def part(self, name: str, upload_id: str, number: int, size: int) -> str:
        return self._sign(
            "upload_part", name, UploadId=upload_id, PartNumber=number, ContentLength=size
        )

    def _sign(self, operation: str, name: str, **terms: Any) -> str:
        terms |= self._bucket.place(name)
        return self._client.generate_presigned_url(operation, terms, LIFETIME_SECONDS)

    def _add_headers(self, request: Any, **kwargs: Any) -> None:
        for name, value in self.headers.items():
            request.headers[name] = value


@cache
def for_downloads(bucket: "Bucket") -> Signer:
    return Signer(bucket, bucket.hosts_endpoint_url or bucket.endpoint_url, {})


@cache
def for_uploads(bucket: "Bucket") -> Signer | None:
    """None if the store cannot be made to hold a host to what was signed.

    S3 is to refuse a header that the signature leaves out. SeaweedFS obeys it, so a host could
    have any stored file copied in as its own. Signing that header as empty stops this there,
    but other stores need not take an empty one, so we try which way works.
    """
    for headers in ({}, {_COPY: ""}):
        if holds(bucket, Signer(bucket, bucket.endpoint_url, headers)):
            return Signer(bucket, bucket.hosts_endpoint_url or bucket.endpoint_url, headers)
    return None


def holds(bucket: "Bucket", signer: Signer) -> bool:
    """Whether the store takes a part as it was signed, and neither a longer one nor a copy."""
    name = bucket.save(f"probes/{uuid.uuid4().hex}", ContentFile(b"a"))
    upload_id = bucket.begin_upload(name)

    def takes(data: bytes, headers: dict[str, str]) -> bool:
        url = signer.part(name, upload_id, 1, size=1)
        try:
            answer = requests.put(url, data, headers=signer.headers | headers, timeout=30)
        except requests.RequestException as error:
            raise StoreDown(f"A trial upload failed with {type(error).__name__}") from None
        if answer.status_code >= 500:
            raise StoreDown(f"A trial upload failed with HTTP {answer.status_code}")
        return answer.ok

    try:
        source = quote("/{Bucket}/{Key}".format_map(bucket.place(name)))
        return takes(b"b", {}) and not takes(b"bb", {}) and not takes(b"b", {_COPY: source})
    finally:
        bucket.abort_upload(name, upload_id)
        bucket.delete(name)
