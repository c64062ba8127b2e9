"""The store of big files, in S3. Only a site that uses it imports this, or needs boto3."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import urllib3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from storages.backends.s3 import S3Storage

from scheduler.errors import StoreDown
from scheduler.files.storage import part_spans

_CLIENT = Config(
    signature_version="s3v4",
    connect_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=64,
    # Not every store knows AWS's newer checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_NOT_THERE = {"404", "NoSuchKey", "NoSuchUpload", "InvalidPart"}


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Fail as a disk would, so that callers need know nothing of boto3."""
    try:
        yield
    except ClientError as error:
        if error.response.get("Error", {}).get("Code") in _NOT_THERE:
            raise FileNotFoundError(errno.ENOENT, str(error)) from error
        raise StoreDown(str(error)) from error
    except (BotoCoreError, urllib3.exceptions.HTTPError) as error:
        raise StoreDown(str(error)) from error


class Bucket(S3Storage):  # type: ignore[misc]
    """django-storages' backend, with reads that stream, and uploads whose parts others send."""

    direct: bool
    hosts_endpoint_url: str | None

    def __init__(self, **options: Any) -> None:
        super().__init__(client_config=_CLIENT, **options)
        self._resources: dict[int, Any] = {}

    def get_default_settings(self) -> dict[str, Any]:
        return super().get_default_settings() | {"direct": True, "hosts_endpoint_url": None}

    def new_resource(self, endpoint_url: str | None) -> Any:
        options = {"region_name": self.region_name, "config": self.client_config}
        return self._create_session().resource("s3", endpoint_url=endpoint_url, **options)

    @property
    def connection(self) -> Any:
        """One for each process. One for each thread costs megabytes, and a fork needs its own."""
        if os.getpid() not in self._resources:
            self._resources[os.getpid()] = self.new_resource(self.endpoint_url)
        return self._resources[os.getpid()]

    @property
    def bucket(self) -> Any:
        return self.connection.Bucket(self.bucket_name)

    @property
    def client(self) -> Any:
        return self.connection.meta.client

    def place(self, name: str) -> dict[str, str]:
        return {"Bucket": self.bucket_name, "Key": self._normalize_name(name)}

    exists = _as_os_errors()(S3Storage.exists)
    size = _as_os_errors()(S3Storage.size)
    delete = _as_os_errors()(S3Storage.delete)
    listdir = _as_os_errors()(S3Storage.listdir)
    _save = _as_os_errors()(S3Storage._save)

    def _open(self, name: str, mode: str = "rb") -> File:
        """django-storages would fetch a whole file to read its last line."""
        return File(io.BufferedReader(_Reader(self, name), 256 * 1024), name)

    @_as_os_errors()
    def copy(self, source: str, target: str, keep_alive: Callable[[], None]) -> None:
        """Copy inside the store. boto3's way compares ETags, which SeaweedFS gets wrong."""
        terms = self.place(target) | {"CopySource": self.place(source)}
        if len(spans := list(part_spans(self.size(source)))) == 1:
            self.client.copy_object(**terms)
            return
        upload_id = self.begin_upload(target)
        for number, (start, size) in enumerate(spans, 1):
            keep_alive()
            span = f"bytes={start}-{start + size - 1}"
            self.client.upload_part_copy(
                **terms, UploadId=upload_id, PartNumber=number, CopySourceRange=span
            )
        self.complete_upload(target, upload_id, len(spans))

    @_as_os_errors()
    def begin_upload(self, name: str) -> str:
        return self.client.create_multipart_upload(**self.place(name))["UploadId"]

    @_as_os_errors()
    def parts(self, name: str, upload_id: str) -> dict[int, dict[str, Any]]:
        """By number. SeaweedFS lists a part once for each time that it was sent."""
        paginator = self.client.get_paginator("list_parts")
        listed = paginator.paginate(**self.place(name), UploadId=upload_id).search("Parts")
        oldest_first = sorted(filter(None, listed), key=lambda part: part["LastModified"])
        return {part["PartNumber"]: part for part in oldest_first}

    @_as_os_errors()
    def complete_upload(self, name: str, upload_id: str, count: int) -> None:
        """Join the parts. From then on, no address that was signed for one can change the file."""
        parts = sorted(self.parts(name, upload_id).items())
        if len(parts) != count:
            raise FileNotFoundError(errno.ENOENT, "The upload lacks parts", name)
        tags = [{"PartNumber": number, "ETag": part["ETag"]} for number, part in parts]
        self.client.complete_multipart_upload(
            **self.place(name), UploadId=upload_id, MultipartUpload={"Parts": tags}
        )

    def abort_upload(self, name: str, upload_id: str) -> None:
        with suppress(FileNotFoundError), _as_os_errors():
            self.client.abort_multipart_upload(**self.place(name), UploadId=upload_id)

    @_as_os_errors()
    def unfinished_uploads(self) -> list[tuple[str, str]]:
        """The name and the id of each."""
        prefix = f"{self.location}/" if self.location else ""
        paginator = self.client.get_paginator("list_multipart_uploads")
        listed = paginator.paginate(Bucket=self.bucket_name, Prefix=prefix).search("Uploads")
        return [(one["Key"].removeprefix(prefix), one["UploadId"]) for one in listed if one]


class _Reader(io.RawIOBase):
    """Reads on in one request, and starts another after a seek or a cut."""

    def __init__(self, bucket: Bucket, name: str) -> None:
        self._bucket, self._name = bucket, name
        self._position = 0
        self._body: Any = None
        self._size = bucket.size(name)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        if position != self._position:
            self._hang_up()
            self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        try:
            data = self._read(len(buffer))
        except StoreDown:  # A store hangs up on a slow reader.
            self._hang_up()
            data = self._read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(2**20), b""))

    def close(self) -> None:
        self._hang_up()
        super().close()

    @_as_os_errors()
    def _read(self, size: int) -> bytes:
        if not self._body:
            wanted = self._bucket.place(self._name) | {"Range": f"bytes={self._position}-"}
            self._body = self._bucket.client.get_object(**wanted)["Body"]
        return self._body.read(size)

    def _hang_up(self) -> None:
        if self._body:
            self._body.close()
        self._body = None
