"""The admin's menu, by subject and not by Django app."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from portal.translating.roles import may_translate

USAGE_PERMISSION = "scheduler.view_usage"


@dataclass
class Entry:
    label: str
    url: str
    current: bool = False


def sections(request: HttpRequest, apps: list[dict[str, Any]]) -> list[tuple[str, list[Entry]]]:
    """``apps`` is Django's list of what the user may see."""
    entries = {
        model["object_name"]: Entry(model["name"], model["admin_url"])
        for app in apps
        for model in app["models"]
        if model["admin_url"]
    }
    if request.user.has_perm(USAGE_PERMISSION):
        entries["Usage"] = Entry(_("Usage"), reverse("admin:usage"))
    if may_translate(request.user):
        entries["Translations"] = Entry(_("Translations"), reverse("translations"))
    for entry in entries.values():
        entry.current = request.path.startswith(entry.url)

    def take(*names: str) -> list[Entry]:
        return [entries.pop(name) for name in names if name in entries]

    overview = reverse("admin:index")
    people = take("Submitter", "Group", "Invitation", "AccessRequest", "QuotaRequest", "ApiToken")
    found = [
        ("", [Entry(_("Overview"), overview, request.path == overview)]),
        (pgettext("menu", "Work"), take("Batch", "App", "Usage")),
        (pgettext("menu", "People"), people),
        (pgettext("menu", "Computers"), take("Host", "EnrolmentToken")),
        (pgettext("menu", "Site"), take("Article", "Translations", "SiteSettings", "Change")),
    ]
    found[-1][1].extend(entries.values())
    return [(heading, members) for heading, members in found if members]
