"""A submitter's stored files. Each lasts as long as a batch, a dataset or an upload holds it."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet, Sum, Value

from scheduler.database.sets import chunked, insert_from
from scheduler.files.models import Content, InputFile
from scheduler.submitters import quota
from scheduler.submitters.models import Ledger


def of(submitter_id: int, hashes: Iterable[str]) -> QuerySet[InputFile]:
    """Files are only ever looked up with their owner: knowing a hash grants nothing."""
    return InputFile.objects.filter(submitter_id=submitter_id, sha256__in=hashes)


def sizes(submitter_id: int, hashes: Iterable[str]) -> dict[str, int]:
    """The sizes of those that the submitter has."""
    found: dict[str, int] = {}
    for chunk in chunked(hashes):
        found.update(of(submitter_id, chunk).values_list("sha256", "size"))
    return found


def copy(contents: QuerySet[Any], submitter_id: int) -> None:
    """Give a submitter rows of their own for stored contents. The caller charges for them."""
    columns = {field.attname: field.attname for field in Content._meta.fields}
    insert_from(InputFile, contents, submitter_id=Value(submitter_id), **columns)


def give(file_ids: Iterable[int], taker: Ledger) -> QuerySet[InputFile]:
    """The taker's own of these files. The locked ledger pays for new ones, even past quota."""
    files = InputFile.objects.filter(pk__in=file_ids)
    given = dict(files.values_list("sha256", "size"))
    if new := given.keys() - sizes(taker.submitter_id, given).keys():
        copy(files.filter(sha256__in=new), taker.submitter_id)
        quota.change(taker, stored=sum(given[sha256] for sha256 in new))
    return of(taker.submitter_id, given)


def unheld() -> QuerySet[InputFile]:
    return InputFile.objects.filter(holds=None, dataset_holds=None, uploads=None)


def drop_unheld(ledger: Ledger, file_ids: Iterable[int]) -> None:
    """Delete those of the files that nothing holds, and credit the locked ledger."""
    files = unheld().filter(pk__in=file_ids)
    quota.change(ledger, stored=-files.aggregate(total=Sum("size", default=0))["total"])
    files.delete()
