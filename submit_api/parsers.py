"""Reading a body by its type. Each goes through Django, which limits what is held in memory."""

import json
from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext as _
from rest_framework import parsers

from batchyard.units import decimal_as_typed
from scheduler.errors import Refusal
from scheduler.http import nesting


def from_json(text: str | bytes, what: str) -> Any:
    nesting.check(text.encode(errors="replace") if isinstance(text, str) else text)
    try:
        return json.loads(text, parse_float=decimal_as_typed)
    except (ValueError, RecursionError) as error:
        problem = _("%(what)s is not valid JSON: %(error)s")
        raise Refusal("parse_error", problem, what=what, error=str(error)) from error


class Json(parsers.JSONParser):
    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        return from_json(parser_context["request"].body, _("The request"))


class Form(parsers.FormParser):
    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        body = parser_context["request"].body
        # ``curl -d '{…}'`` calls its JSON a form.
        is_json = body.lstrip().startswith(b"{")
        return from_json(body, _("The request")) if is_json else QueryDict(body)
