"""What was used in a period, on a page and as CSV."""

from datetime import date
from typing import Any

from django import forms
from django.contrib.auth.decorators import permission_required
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from portal.admin.base import page
from portal.admin.menu import USAGE_PERMISSION
from scheduler.allowances import reports

SHOWN = 50
REPORTS = {"submitter": reports.by_submitter, "group": reports.by_group}


def _day(label: Any) -> forms.DateField:
    return forms.DateField(
        label=label,
        widget=forms.DateInput({"type": "date"}),
        validators=[MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2999, 12, 31))],
    )


class PeriodForm(forms.Form):
    first = _day(_("First day"))
    last = _day(_("Last day"))
    by = forms.ChoiceField(
        label=pgettext_lazy("a line for each", "Per"),
        choices=[("submitter", _("submitter")), ("group", _("group"))],
    )

    def clean(self) -> None:
        first, last = self.cleaned_data.get("first"), self.cleaned_data.get("last")
        if first and last and last < first:
            self.add_error("last", _("The last day is before the first."))


@permission_required(USAGE_PERMISSION, raise_exception=True)
def index(request: HttpRequest) -> HttpResponse:
    today = timezone.localdate(timezone=timezone.get_default_timezone())
    this_month = {"first": str(today.replace(day=1)), "last": str(today), "by": "submitter"}
    form = PeriodForm(this_month | request.GET.dict(), label_suffix="")
    context = {"title": _("Usage"), "form": form, "zone": timezone.get_default_timezone_name()}
    if form.is_valid():
        first, last, by = (form.cleaned_data[name] for name in ("first", "last", "by"))
        lines = REPORTS[by](first, last)
        if "csv" in request.GET:
            saved_as = content_disposition_header(True, f"usage-{by}s-{first}-{last}.csv")
            headers = {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": saved_as}
            return HttpResponse(reports.as_csv(lines, by), headers=headers)
        context |= {"lines": lines[:SHOWN], "more": len(lines[SHOWN:])}
    return page(request, "admin/usage.html", context)
