"""What a host's owner asks of the work that it is given."""

from typing import Any

from django import forms
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from portal.forms.durations import SecondsField
from scheduler.apps.models import SCRIPT, App
from scheduler.hosts.models import Host, Pool
from scheduler.hosts.preferences import Preferences
from scheduler.submitters.models import Submitter

TIMES = ("min_slack_seconds", "shortest_job_seconds", "longest_job_seconds")


class PreferencesForm(forms.Form):
    only_apps = forms.TypedMultipleChoiceField(
        label=_("Only these apps"),
        help_text=_("With none ticked, it runs them all."),
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    only_submitters = forms.CharField(
        label=_("Only these submitters"),
        help_text=_("User names, with commas between. Leave it empty to work for everyone."),
        required=False,
        max_length=10_000,
    )
    min_slack_seconds = SecondsField(
        label=_("Minimum slack"),
        help_text=_("It prefers jobs that it can end at least this long before their deadline."),
        required=False,
    )
    shortest_job_seconds = SecondsField(
        label=_("Shortest job"),
        help_text=_("It takes shorter jobs only when it would otherwise be idle."),
        required=False,
    )
    longest_job_seconds = SecondsField(
        label=_("Longest job"),
        help_text=_("It never takes a job that is expected to run longer on it."),
        required=False,
    )

    def __init__(
        self, host: Host | Preferences, user: Submitter, data: Any = None, *, scripts: bool = True
    ) -> None:
        names = Submitter.objects.filter(pk__in=host.only_submitters).order_by("username")
        initial = {name: getattr(host, name) or None for name in TIMES} | {
            "only_apps": host.only_apps,
            "only_submitters": ", ".join(names.values_list("username", flat=True)),
        }
        super().__init__(data, initial=initial)
        for time in (self.fields[name] for name in TIMES):
            time.widget.attrs["placeholder"] = time.error_messages["invalid"]
        usable = Q(pk__in=App.objects.open_to(user).values("pk"))
        # An app that is limited to groups may still be sent to anyone's computer.
        usable |= Q(enabled=True, current__stored_definition__reach=Pool.FOREIGN)
        usable = usable | Q(name=SCRIPT) if scripts else usable & ~Q(name=SCRIPT)
        apps = App.objects.filter(usable | Q(pk__in=host.only_apps))
        commands = _("Submitters' own commands")
        choices = [(a.pk, commands if a.is_script else a.title) for a in apps.order_by("name")]
        self.fields["only_apps"].choices = choices  # type: ignore[attr-defined]

    def clean_only_submitters(self) -> list[int]:
        names = set(self.cleaned_data["only_submitters"].replace(",", " ").split())
        found = dict(Submitter.objects.filter(username__in=names).values_list("username", "pk"))
        if unknown := sorted(names - found.keys()):
            text = _("Nobody is called “%(name)s”. Check the spelling and the letter case.")
            raise forms.ValidationError(text, "unknown", {"name": unknown[0]})
        return sorted(found.values())

    def clean(self) -> None:
        longest = self.cleaned_data.get("longest_job_seconds")
        if longest and longest < (self.cleaned_data.get("shortest_job_seconds") or 0):
            self.add_error("longest_job_seconds", _("This is less than the shortest job."))

    def preferences(self) -> Preferences:
        given = self.cleaned_data
        return Preferences(**given | {name: given[name] or 0 for name in TIMES})
