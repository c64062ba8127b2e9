from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from portal.forms.sharing import SharingForm
from portal.snippets.batches import BatchSnippets
from portal.views.base import SignedIn, own_batch, refusal_as_message, site_url
from scheduler.batches import sharing
from scheduler.reasons import because, in_words


def share(request: SignedIn, pk: int) -> HttpResponse:
    """A GET with the form's fields gives the lines for them."""
    batch = own_batch(request, pk)
    form = SharingForm(request.user, request.POST or request.GET or None)
    chosen = form.cleaned_data if form.is_valid() else {}
    group, full = chosen.get("group") or form.groups.first(), chosen.get("access") == "full"
    if chosen and group and request.method == "POST":
        with refusal_as_message(request):
            sharing.share(batch, group, full=full, actor=request.user)
        return redirect("batch-sharing", pk)
    context = {
        "batch": batch,
        "form": form,
        "sharings": batch.sharings.select_related("group").order_by("group__name"),
        "snippets": group and BatchSnippets(site_url(request), batch).share(group.name, full=full),
    }
    return render(request, "sharing/batch.html", context)


@require_POST
def stop(request: SignedIn, pk: int, group: int) -> HttpResponse:
    batch = own_batch(request, pk)
    if shared := batch.sharings.filter(group=group).first():  # A double click finds none.
        with refusal_as_message(request):
            sharing.unshare(batch, shared.group, actor=request.user)
            messages.success(request, in_words(because("batch_unshared", group=shared.group.name)))
    return redirect("batch-sharing", pk)
