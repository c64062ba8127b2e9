from typing import Any

from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param


class NewestFirst(CursorPagination):
    ordering = "-pk"
    page_size = 100


class OldestFirst(NewestFirst):
    ordering = "pk"


class ByName(NewestFirst):
    ordering = "name"


def page(request: Request, results: Any, **next_page: int | None) -> Response:
    """A page whose cursor is a plain number. With None for that, it is the last."""
    [(name, value)] = next_page.items()
    url = None if value is None else replace_query_param(request.build_absolute_uri(), name, value)
    return Response({"next": url, "results": results})
