"""Sending users' files: streamed, resumable, and never as something that a browser would run."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import PurePosixPath

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext as _

from scheduler.batches.models import Batch
from scheduler.database.sets import release_connection
from scheduler.dispatch.models import Output
from scheduler.errors import Refusal
from scheduler.files.models import Content
from scheduler.http import problems
from scheduler.packages import provenance, results, table, zips
from scheduler.packages.models import Package
from scheduler.submitters.models import Submitter

BYTES = "application/octet-stream"


def stream(
    request: HttpRequest, chunks: Iterable[bytes], filename: str, content_type: str
) -> StreamingHttpResponse:
    body = () if request.method == "HEAD" else _without_connection(_begun(chunks))
    response = StreamingHttpResponse(body, content_type=content_type)
    response["Content-Disposition"] = content_disposition_header(True, filename) or ""
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    response["Cache-Control"] = "private"
    return response


def _begun(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Read the first now, while an outage can still be answered as one, and not with a 500.

    A later failure cuts the connection, and the client resumes.
    """
    rest = iter(chunks)
    return chain([next(rest, b"")], rest)


def _without_connection(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A slow reader must not keep a connection from the pool, even if its chunks take queries."""
    for chunk in chunks:
        release_connection()
        yield chunk


def _first(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[:size]
        if (size := size - len(chunk)) <= 0:
            return


def _wanted(request: HttpRequest, size: int, etag: str) -> range | None:
    """The one range that is asked for, which may be empty. Any other form gets the whole."""
    match = re.fullmatch(r"bytes=(\d{0,18})-(\d{0,18})", request.headers.get("Range", ""), re.ASCII)
    if not match or not any(match.groups()) or request.headers.get("If-Range", etag) != etag:
        return None
    if not match[1]:
        return range(max(size - int(match[2]), 0), size)
    return range(int(match[1]), min(int(match[2] or size) + 1, size))


def _past_the_end(size: int) -> HttpResponse:
    refusal = Refusal("bad_range", _("The range holds none of the file's bytes."), size_bytes=size)
    refusal.status = 416
    response = problems.response(refusal)
    response["Content-Range"] = f"bytes */{size}"
    return response


def _resumable(
    request: HttpRequest,
    read: Callable[[int], Iterable[bytes]],
    *,
    size: int,
    version: str,
    filename: str,
    content_type: str,
) -> HttpResponseBase:
    etag = f'"{version}"'
    wanted = _wanted(request, size, etag)
    if wanted is not None and not wanted:
        return _past_the_end(size)
    span = wanted or range(size)
    response = stream(request, _first(read(span.start), len(span)), filename, content_type)
    response["Content-Length"] = len(span)
    response["ETag"] = etag
    response["Accept-Ranges"] = "bytes"
    if wanted:
        response.status_code = 206
        response["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{size}"
    return response


def content(
    request: HttpRequest, stored: Content, filename: str, content_type: str = BYTES
) -> HttpResponseBase:
    return _resumable(
        request,
        stored.chunks,
        size=stored.size,
        version=stored.sha256,
        filename=filename,
        content_type=content_type,
    )


def output(request: HttpRequest, file: Output, content_type: str = BYTES) -> HttpResponseBase:
    filename = results.LOG_NAMES.get(file.kind) or PurePosixPath(file.name).name
    return content(request, file, filename, content_type)


def _stem(batch: Batch) -> str:
    return f"{slugify(batch.name, allow_unicode=True)[:60] or 'batch'}-{batch.pk}"


def package(request: HttpRequest, package: Package) -> HttpResponseBase:
    return _resumable(
        request,
        lambda start: zips.of_package(package, start),
        size=package.size,
        version=f"{package.pk}-{package.created_at.timestamp()}",
        filename=f"{_stem(package.batch)}-package-{package.number}.zip",
        content_type="application/zip",
    )


def everything(request: HttpRequest, batch: Batch, *, logs: bool) -> HttpResponseBase:
    chunks = zips.of_everything(batch, logs=logs)
    return stream(request, chunks, f"{_stem(batch)}-outputs.zip", "application/zip")


def provenance_of(request: HttpRequest, batch: Batch, reader: Submitter) -> HttpResponseBase:
    chunks = provenance.chunks(batch, reader)
    return stream(request, chunks, f"{_stem(batch)}-provenance.json", "application/json")


def results_table(request: HttpRequest, batch: Batch, *, for_excel: bool) -> HttpResponseBase:
    """Excel needs a byte-order mark to see UTF-8, and scripts would take it for part of a name."""

    chunks = chain([codecs.BOM_UTF8] if for_excel else [], table.chunks(batch))
    return stream(request, chunks, f"{_stem(batch)}-results.csv", "text/csv; charset=utf-8")
