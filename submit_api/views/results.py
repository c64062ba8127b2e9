"""A batch's jobs, and what they produced."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers as s
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.batches import arrivals, searching
from scheduler.batches.models import JobState
from scheduler.http import downloads, rates
from scheduler.packages import building, results
from scheduler.packages.models import Package
from scheduler.rounds import closing
from submit_api import pagination
from submit_api.serializers import results as serializers
from submit_api.views.base import BatchView

PAGE = 500
_ZIP = {(200, "application/zip"): OpenApiTypes.BINARY}


class JobQuery(s.Serializer):
    state = s.ChoiceField(JobState.choices, required=False)
    search = s.CharField(
        source="text", required=False, max_length=1000, help_text="Words and NAME=VALUE pairs."
    )
    cause = s.CharField(required=False, max_length=200, help_text="From `failures/`.")
    sort = s.CharField(
        required=False,
        max_length=300,
        help_text=f"{', '.join(searching.SORTS)}, or a parameter. A `-` in front reverses it.",
    )
    cursor = s.CharField(source="after", required=False)

    def validate_cursor(self, cursor: str) -> str:
        is_index = cursor.isdecimal() and len(cursor) <= 10
        return searching.from_index(int(cursor)) if is_index else cursor


_SORTED_WITHIN = s.ListField(
    child=s.IntegerField(),
    allow_null=True,
    help_text="The first and last index sorted, in a batch that is too big to sort at once.",
)


class JobList(BatchView):
    @extend_schema(
        "batches_jobs_list",
        parameters=[JobQuery],
        responses=pagination.page_of(serializers.JobSerializer, sorted_within=_SORTED_WITHIN),
    )
    def get(self, request: Request, id: int) -> Response:
        """The batch's jobs. While there is a ``next``, a search may give a short or empty page."""
        found = searching.search(self.batch, size=PAGE, **self.query(JobQuery))
        data = serializers.JobSerializer(found.jobs, many=True).data
        response = pagination.page(request, data, cursor=found.next or None)
        part = found.sorted_within
        response.data["sorted_within"] = [part[0], part[-1]] if part else None
        return response


class JobDetail(BatchView):
    @extend_schema(responses=serializers.JobDetailSerializer)
    def get(self, request: Request, id: int, name: str) -> Response:
        """A job, with its attempts and their files."""
        job = self.job(name)
        context = {"request": request, "batch": self.batch, "files": results.files_of(job.tries)}
        return Response(serializers.JobDetailSerializer(job, context=context).data)


class ResultQuery(s.Serializer):
    after = s.IntegerField(min_value=0, max_value=2**62, default=0)
    content = s.BooleanField(default=False)
    wait = s.FloatField(
        min_value=0,
        default=0,
        help_text=f"Seconds to wait for results. The server waits {arrivals.MAX_WAIT_SECONDS} at"
        " most, and not at all if it has no thread to spare.",
    )
    count = s.IntegerField(
        min_value=1, max_value=2**31, default=1, help_text="The results to wait for."
    )
    mark = s.CharField(
        required=False, max_length=100, help_text="From the last answer. A change ends the wait."
    )
    present = s.BooleanField(
        default=False, help_text="The caller is the open batch's script, so it is not abandoned."
    )


_MARK = s.CharField(help_text="Changes with the batch's state, and as jobs fail or are held.")


class ResultList(BatchView):
    @extend_schema(
        parameters=[ResultQuery],
        responses=pagination.page_of(serializers.ResultSerializer, mark=_MARK),
    )
    def get(self, request: Request, id: int) -> Response:
        """The jobs that have succeeded or failed, in the order in which they ended."""
        query = self.query(ResultQuery)
        mark = self._await(query)
        found, more = results.feed(self.batch, after=query["after"], size=PAGE)
        files = results.delivered(found)
        contents = results.small_contents(files.values()) if query["content"] else {}
        context = {"request": request, "batch": self.batch, "files": files, "contents": contents}
        data = serializers.ResultSerializer(found, many=True, context=context).data
        response = pagination.page(request, data, after=found[-1].sequence if more else None)
        response.data["mark"] = mark
        return response

    def _await(self, query: dict[str, Any]) -> str:
        batch, seconds = self.batch, query["wait"]
        if query["present"] and batch.is_open and batch.submitter_id == self.submitter.pk:
            closing.attend(batch, timezone.now())
            seconds = min(seconds, batch.close_after_seconds / 2)
        sequence = query["after"] + min(query["count"], PAGE)
        return arrivals.wait(batch, sequence=sequence, mark=query.get("mark"), seconds=seconds)


class File(BatchView):
    weight = rates.TRANSFER

    @extend_schema(responses={(200, downloads.BYTES): OpenApiTypes.BINARY})
    def get(self, request: Request, id: int, file: int) -> HttpResponseBase:
        """An output or a log. Range is honoured."""
        return downloads.output(request, get_object_or_404(results.outputs_of(self.batch), pk=file))


class ZipQuery(s.Serializer):
    logs = s.BooleanField(default=False)


class OutputsZip(BatchView):
    @extend_schema(parameters=[ZipQuery], responses=_ZIP)
    def get(self, request: Request, id: int) -> HttpResponseBase:
        """Every output so far."""
        return downloads.everything(request, self.batch, **self.query(ZipQuery))


class ResultsCsv(BatchView):
    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, id: int) -> HttpResponseBase:
        """One row for each job."""
        return downloads.results_table(request, self.batch, for_excel=False)


class PackageList(BatchView, ListAPIView):
    queryset = Package.objects.none()
    serializer_class = serializers.PackageSerializer
    pagination_class = pagination.OldestFirst

    def get_queryset(self) -> QuerySet[Package]:
        return self.batch.packages.all()

    @extend_schema(
        request=None, responses={202: inline_serializer("Packaging", {"due": s.BooleanField()})}
    )
    def post(self, request: Request, id: int) -> Response:
        """Package what is new. ``due`` is false if nothing is."""
        return Response({"due": building.request(self.batch)}, 202)


class PackageZip(BatchView):
    @extend_schema(responses=_ZIP)
    def get(self, request: Request, id: int, number: int) -> HttpResponseBase:
        """A package. Range is honoured."""
        return downloads.package(request, get_object_or_404(self.batch.packages, number=number))
