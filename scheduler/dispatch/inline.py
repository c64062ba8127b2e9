"""Files whose bytes ride in a host's request."""

from typing import Any

from batchyard import wire
from scheduler.errors import Conflict, Refusal
from scheduler.files.staging import Checksums
from scheduler.phrases import gettext as _


class Incomplete(Conflict):
    """A file that did not come inline has yet to be sent."""


def content_of(file: wire.OutputFile, name: str) -> dict[str, Any]:
    """The fields of a `Content`, if the file is what it is said to be."""
    if file.data is None:
        text = _(
            "The file “%(name)s” is not on the server and did not come with the request. Send it."
        )
        raise Incomplete("missing_file", text, name=name)
    content = Checksums([file.data]).fields()
    if (content["sha256"], content["size"]) != (file.sha256, file.size):
        raise Refusal("checksum_mismatch", _("“%(name)s” does not match its checksum."), name=name)
    if file.size >= wire.INLINE_BYTES:
        raise Refusal("too_large", _("“%(name)s” is too large to send inline."), name=name)
    return content | {"data": file.data}
