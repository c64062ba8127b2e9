"""One call of BOINC's remote submission: an XML document in the form field ``request``."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cached_property
from typing import cast

from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext as _

from batchyard.units import format_size
from scheduler.errors import Refusal, TooLarge, suggestion
from scheduler.files.intake import Intake
from scheduler.files.multipart import FieldsFirst, StagedFile
from scheduler.formats import xml
from scheduler.http import bearer, bodies, rates
from scheduler.remote import keys
from scheduler.submitters.models import Submitter

Operation = Callable[["Call"], Iterable[xml.Markup]]
"""It returns the children of the reply. Any but a list is sent as it is made."""

MAX_BYTES = 20_000_000
MAX_TAGS = 2_000_000
STRANGERS_BYTES = 100_000
"""A longer document is parsed only once its key is known to be good."""

_ROOT = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(\w{1,40})[\s>]")
_KEY = re.compile(r"<authenticator>\s{0,100}(\w{1,200})")
_LATEST = 2**37  # In the year 6325, which a datetime can still hold.


class Call(ExitStack):
    """Use it in a ``with`` block, which ends any reservation of quota."""

    root: xml.Element

    def __init__(self, request: HttpRequest, operations: Mapping[str, Operation]) -> None:
        super().__init__()
        self._request, self._operations = request, operations
        self._key = ""
        self.name = ""
        """The operation, once it is known."""

    def run(self, *, takes_files: bool) -> Iterable[xml.Markup]:
        request = self._request
        length = bodies.length(request)
        if takes_files and request.content_type == "multipart/form-data":
            request.upload_handlers = [FieldsFirst(self._admit_files)]
        elif length > MAX_BYTES:
            raise _too_large()
        fields = request.POST
        if not self.name:
            self._open(fields)
        return self._operations[self.name](self)

    def _admit_files(self, fields: QueryDict) -> Intake:
        self._open(fields)
        return self.intake

    def _open(self, fields: QueryDict) -> None:
        if not (document := fields.get("request", "")):
            text = _("Send the XML by POST, in the form field “request”, before any files.")
            raise Refusal("invalid", text)
        if len(document) > STRANGERS_BYTES:
            self._vet(document)
        self.name = ""
        self.root = xml.parse(document.encode(errors="replace"))
        if (name := str(self.root.tag)) not in self._operations:
            text = _("“%(word)s” is not known here.") % {"word": name[:100]}
            hint = suggestion(name, self._operations)
            raise Refusal("bad_command", "%(text)s %(hint)s", text=text, hint=hint)
        self.name, self._key = name, xml.text_of(self.root, "authenticator")

    def _vet(self, document: str) -> None:
        root, key = _ROOT.match(document), _KEY.search(document)
        self.name = root[1] if root and root[1] in self._operations else ""
        if len(document) > MAX_BYTES or document.count("<") > MAX_TAGS:
            raise _too_large()
        keys.owner_of(key[1] if key else "")

    @cached_property
    def submitter(self) -> Submitter:
        if not self._key:
            raise keys.wrong("no_key")
        submitter = keys.owner_of(self._key)
        bearer.identified.send(type(self), request=self._request, user=submitter)
        rates.admit(submitter)
        return submitter

    @cached_property
    def intake(self) -> Intake:
        return self.enter_context(Intake(self.submitter))

    @property
    def files(self) -> list[StagedFile]:
        return [cast(StagedFile, f) for _field, each in self._request.FILES.lists() for f in each]

    def texts(self, name: str) -> list[str]:
        return [(element.text or "").strip() for element in self.root.iterfind(name)]

    def moment(self, name: str) -> datetime | None:
        seconds = min(xml.number_of(self.root, name), _LATEST)
        return datetime.fromtimestamp(seconds, UTC) if seconds > 0 else None


def _too_large() -> TooLarge:
    text = _("A request can have at most %(limit)s of XML. Split it.")
    return TooLarge("too_large", text, limit=format_size(MAX_BYTES))
