"""What a host's owner asks of the work that it is given."""

from dataclasses import asdict, dataclass, field

from django.db.models import QuerySet

from scheduler.dispatch import news
from scheduler.hosts.models import Host


@dataclass
class Preferences:
    """Lists hold ids. An empty list, or no seconds, asks for nothing."""

    only_apps: list[int] = field(default_factory=list)
    only_submitters: list[int] = field(default_factory=list)
    min_slack_seconds: int = 0
    shortest_job_seconds: int = 0
    longest_job_seconds: int = 0


def change(host: Host, preferences: Preferences) -> None:
    change_all(Host.objects.filter(pk=host.pk), preferences)


def change_all(hosts: QuerySet[Host], preferences: Preferences) -> None:
    hosts.update(**asdict(preferences))  # Only these columns: dispatch is writing the others.
    news.announce()  # A host may be idle, and now able to take what waits.
