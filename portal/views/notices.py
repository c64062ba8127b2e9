from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal import notices
from portal.views.base import SignedIn, page_of


@require_safe
def index(request: SignedIn) -> HttpResponse:
    """Showing a notice reads it. It stands out this once."""
    page = page_of(request, request.user.notices.order_by("-pk"))
    rows = [(n, notices.subject(n), notices.body(n), notices.path(n)) for n in page]
    request.user.notices.filter(pk__in=[n.pk for n in page if not n.read]).update(read=True)
    return render(request, "account/notices.html", {"page": page, "rows": rows})
