"""The pages of datasets."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_safe

from portal.forms.datasets import DatasetForm
from portal.snippets.datasets import for_adding, for_using
from portal.views import receiving
from portal.views.base import SignedIn, page_of, refusal_as_message, site_url
from scheduler.batches.models import Batch
from scheduler.datasets import adding, charges, removing
from scheduler.datasets.models import Dataset
from scheduler.errors import Refusal
from scheduler.files.intake import Intake

BATCHES_SHOWN = 10


def _readable(request: SignedIn, pk: int) -> Dataset:
    return get_object_or_404(Dataset.objects.readable_by(request.user).with_versions(), pk=pk)


@require_safe
def index(request: SignedIn) -> HttpResponse:
    datasets = Dataset.objects.readable_by(request.user).with_versions().order_by("name", "pk")
    return render(request, "datasets/list.html", {"page": page_of(request, datasets)})


@require_safe
def detail(request: SignedIn, pk: int) -> HttpResponse:
    dataset = _readable(request, pk)
    batches = Batch.objects.readable_by(request.user).filter(dataset_uses__version__dataset=pk)
    context = {
        "dataset": dataset,
        "is_owner": dataset.owner_id == request.user.pk,
        "is_unfinished": dataset.versions.pending().exists(),
        "page": page_of(request, dataset.latest.listed() if dataset.latest else []),
        "batches": batches.order_by("-pk")[:BATCHES_SHOWN],
        "snippets": for_using(site_url(request), dataset),
    }
    return render(request, "datasets/detail.html", context)


@csrf_exempt  # The check reads the body, so it waits until the quota's handler is in place.
def new(request: SignedIn) -> HttpResponse:
    if not request.user.may_submit:
        return redirect("app-list")
    if request.method != "POST":
        return _show(request, DatasetForm(request.user, initial=request.GET.dict()))
    return receiving.handled(request, _add)


@csrf_protect
def _add(request: SignedIn, intake: Intake, no_room: Refusal | None) -> HttpResponse:
    form = DatasetForm(request.user, request.POST, request.FILES)
    try:
        if no_room:
            form.errors.clear()
            form.refuse(no_room)
        elif form.is_valid():
            added = adding.add_whole(intake, form.keys)
            if not added.is_new:
                messages.info(request, _("Nothing has changed, so there is no new version."))
            return receiving.go_to(request, added.dataset.get_absolute_url())
    except Refusal as refusal:
        form.refuse(refusal)
    return _show(request, form)


def _show(request: SignedIn, form: DatasetForm) -> HttpResponse:
    if receiving.from_script(request):
        return render(request, "datasets/_faults.html", {"form": form})
    snippets = for_adding(site_url(request), form["name"].value() or "NAME")
    return render(request, "datasets/form.html", {"form": form, "snippets": snippets})


def delete(request: SignedIn, pk: int) -> HttpResponse:
    """All of it, or with ``?version=`` one version, or the ``old`` ones."""
    dataset = get_object_or_404(request.user.datasets.with_versions(), pk=pk)
    numbers = _numbers(dataset, request.GET.get("version"))
    if request.method == "POST":
        with refusal_as_message(request):
            removing.delete(dataset, numbers, force="force" in request.POST, actor=request.user)
            messages.success(request, _("Deleted."))
            is_left = Dataset.objects.filter(pk=pk).exists()
            page = dataset.get_absolute_url() if is_left else "dataset-list"
            return redirect("usage" if request.GET.get("from") == "usage" else page)
    versions = removing.versions_of(dataset, numbers)
    context = {
        "dataset": dataset,
        "versions": [v for v in dataset.whole_versions if numbers is None or v.number in numbers],
        "freed": charges.freed_by(versions),
        "batches": removing.needing(versions),
    }
    return render(request, "datasets/delete.html", context)


def _numbers(dataset: Dataset, asked: str | None) -> list[int] | None:
    if asked is None:
        return None
    named = [version.number for version in dataset.whole_versions if str(version.number) == asked]
    if chosen := dataset.old_numbers if asked == "old" else named:
        return chosen
    raise Http404
