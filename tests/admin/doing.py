"""Using the admin as its pages do."""

from django.urls import reverse
from django.utils.html import strip_tags

from scheduler.audit.models import Change


def address(model, page="changelist", *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=args)


def act(browser, action, rows, query="", **form):
    """Run an action. With keywords, its form has been shown and filled in."""
    chosen = {"action": action, "_selected_action": [row.pk for row in rows]}
    chosen |= {"asked": 1} | form if form else {"index": 0}
    response = browser.post(address(type(rows[0])) + query, chosen, follow=True)
    for row in rows:
        row.refresh_from_db()
    return response


def edit(browser, row, **changes):
    """Open a row's page, change some fields, and save."""
    page = address(type(row), "change", row.pk)
    context = browser.get(page).context
    forms = [context["adminform"].form]
    for inline in context["inline_admin_formsets"]:
        forms += [inline.formset.management_form, *inline.formset]
    shown = {field.html_name: field.value() for form in forms for field in form}
    shown |= {f.html_initial_name: f.value() for f in forms[0] if f.field.show_hidden_initial}
    data = {name: value for name, value in (shown | changes).items() if value is not None}
    response = browser.post(page, data, follow=True)
    row.refresh_from_db()
    return response


def words(response):
    return " ".join(strip_tags(response.text).split())


def logged(row):
    changes = Change.objects.filter(kind__model=row._meta.model_name, object_id=row.pk)
    return [(str(c.actor), c.fields) for c in changes.filter(action="changed").order_by("pk")]
