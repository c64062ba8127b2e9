"""Cursor pages. A cursor is a key of the list, so a page costs the same wherever it is."""

from typing import Any, ClassVar

from drf_spectacular.utils import inline_serializer
from rest_framework import serializers as s
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param


def page(request: Request, results: Any, **next_page: Any) -> Response:
    """A page, with the parameter that leads to the next. With None for that, it is the last."""
    [(name, value)] = next_page.items()
    url = None if value is None else replace_query_param(request.build_absolute_uri(), name, value)
    return Response({"next": url, "results": results})


def page_of(item: type[s.Serializer], **more: s.Field) -> s.Serializer:
    """What `page` gives, for the OpenAPI description."""
    fields = {"next": s.URLField(allow_null=True), "results": item(many=True), **more}
    return inline_serializer(item.__name__.replace("Serializer", "Page"), fields)


class NumberCursor(s.Serializer):
    cursor = s.IntegerField(min_value=0, max_value=2**62, required=False)


class NameCursor(s.Serializer):
    cursor = s.SlugField(required=False)


class OldestFirst(BasePagination):
    ordering = "pk"
    query: ClassVar[type[s.Serializer]] = NumberCursor
    page_size = 100

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        query, key = self.query(data=request.query_params), self.ordering.removeprefix("-")
        query.is_valid(raise_exception=True)
        rows = queryset.order_by(self.ordering)
        if (cursor := query.validated_data.get("cursor")) is not None:
            rows = rows.filter(**{f"{key}__{'gte' if key == self.ordering else 'lte'}": cursor})
        found = list(rows[: self.page_size + 1])
        self._request = request
        self._next = getattr(found.pop(), key) if len(found) > self.page_size else None
        return found

    def get_paginated_response(self, data: Any) -> Response:
        return page(self._request, data, cursor=self._next)

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        properties = {"next": {"type": ["string", "null"], "format": "uri"}, "results": schema}
        return {"type": "object", "required": list(properties), "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return [{"name": "cursor", "in": "query", "schema": {"type": "string"}}]


class NewestFirst(OldestFirst):
    ordering = "-pk"


class ByName(OldestFirst):
    ordering = "name"
    query = NameCursor
