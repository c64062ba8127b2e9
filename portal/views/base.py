"""What every view starts from: who is asking, and what is theirs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from scheduler.batches.models import Batch
from scheduler.errors import Refusal
from scheduler.submitters.models import Submitter


class SignedIn(HttpRequest):
    """A request that has passed LoginRequiredMiddleware."""

    user: Submitter


def own_batch(request: SignedIn, pk: int) -> Batch:
    """Another submitter's batch is a 404, for admins too: they have the admin."""
    return get_object_or_404(Batch.objects.owned_by(request.user), pk=pk)


def managed_batch(request: SignedIn, pk: int) -> Batch:
    return get_object_or_404(Batch.objects.managed_by(request.user), pk=pk)


def readable_batch(request: SignedIn, pk: int) -> Batch:
    return get_object_or_404(Batch.objects.readable_by(request.user), pk=pk)


def page_of(request: HttpRequest, items: Any, size: int = 50) -> Page:
    return Paginator(items, size).get_page(request.GET.get("page"))


def site_url(request: HttpRequest) -> str:
    """The address to put in commands that people copy."""
    return settings.SITE_URL or request.build_absolute_uri("/").rstrip("/")


@contextmanager
def refusal_as_message(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        messages.error(request, str(refusal))
