"""Adding, listing and deleting datasets."""

from typing import Any

from django.db.models import QuerySet
from django.http import QueryDict
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers as s
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.datasets import adding, finding, removing
from scheduler.datasets.models import Dataset, DatasetVersion
from scheduler.submitters import accounts
from submit_api import pagination, parsing
from submit_api.serializers import datasets as serializers
from submit_api.views.base import Receiving, SubmitterView


class DatasetQuery(s.Serializer):
    name = s.CharField(required=False, help_text="Only the one that a submission means by this.")


class ForceQuery(s.Serializer):
    force = s.BooleanField(default=False, help_text="Cancel the batches that still use it.")


class DeleteQuery(ForceQuery):
    old = s.BooleanField(default=False, help_text="Keep the newest version.")


class _Datasets(SubmitterView):
    queryset = Dataset.objects.none()
    serializer_class: type[s.Serializer] = serializers.DatasetSerializer
    lookup_field = "id"

    def get_queryset(self) -> QuerySet[Dataset]:
        return Dataset.objects.readable_by(self.submitter).with_versions()

    def own(self) -> Dataset:
        removing.require_owner(dataset := self.get_object(), self.submitter)
        return dataset

    def remove(self, numbers: list[int] | None) -> Response:
        removing.delete(self.own(), numbers, actor=self.submitter, **self.query(ForceQuery))
        return Response(status=204)


class DatasetList(_Datasets, Receiving, ListAPIView):
    pagination_class = pagination.OldestFirst

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        name = self.query(DatasetQuery).get("name")
        return queryset.filter(pk=finding.dataset(self.submitter, name).pk) if name else queryset

    @extend_schema(parameters=[DatasetQuery])
    def get(self, request: Request) -> Response:
        """Your datasets, and those of your groups."""
        return self.list(request)

    @extend_schema(
        request=adding.DatasetKeys,
        responses=dict.fromkeys((200, 201, 202), serializers.AddedDatasetSerializer),
    )
    def post(self, request: Request) -> Response:
        """Add a dataset or a version of it: 201, or 200 if the newest has just these files.

        A 202 lists the files that are `missing`. Send those, and then this request again.
        """
        accounts.require_approved(self.submitter)  # Before any of the body is read.
        added = adding.add(self.reception.intake, self._keys())
        dataset = get_object_or_404(self.get_queryset(), pk=added.dataset.pk)
        data = serializers.AddedDatasetSerializer(dataset, context={"added": added}).data
        return Response(data, 202 if added.missing else 201 if added.is_new else 200)

    def _keys(self) -> Any:
        keys = parsing.body_with_lists(self.request)
        if isinstance(self.request.data, QueryDict) and "files" in keys:
            files = keys["files"] if isinstance(keys["files"], list) else [keys["files"]]
            keys["files"] = list(map(parsing.as_file, files))
        return keys


class DatasetDetail(_Datasets):
    def get(self, request: Request, id: int) -> Response:
        return Response(self.get_serializer(self.get_object()).data)

    @extend_schema(parameters=[DeleteQuery])
    def delete(self, request: Request, id: int) -> Response:
        """Delete all its versions, or all the old ones, and free their files."""
        return self.remove(self.own().old_numbers if self.query(DeleteQuery)["old"] else None)


class DatasetFiles(_Datasets, Receiving):
    @extend_schema(
        request={
            "multipart/form-data": inline_serializer(
                "DatasetContents", {"content": s.ListField(child=s.FileField())}
            )
        },
        responses={204: None},
    )
    def post(self, request: Request, id: int) -> Response:
        """Send some of the files that are missing, as parts under any names."""
        dataset = self.own()
        parsing.body(request)
        adding.receive(dataset, self.reception.intake)
        return Response(status=204)


class DatasetVersionDetail(_Datasets):
    serializer_class = serializers.DatasetFilesSerializer

    def get(self, request: Request, id: int, number: int) -> Response:
        """A version, with its files."""
        return Response(self.get_serializer(self._version(number)).data)

    @extend_schema(parameters=[ForceQuery])
    def delete(self, request: Request, id: int, number: int) -> Response:
        """Delete it, and free the files that no other version has."""
        return self.remove([self._version(number).number])

    def _version(self, number: int) -> DatasetVersion:
        return get_object_or_404(self.get_object().versions.whole(), number=number)
