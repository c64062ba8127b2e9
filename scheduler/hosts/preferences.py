"""What a host's owner asks of the work that it is given."""

from dataclasses import asdict, dataclass

from scheduler.dispatch import news
from scheduler.hosts.models import Host


@dataclass
class Preferences:
    """Lists hold ids. An empty list, or no seconds, asks for nothing."""

    only_apps: list[int]
    only_submitters: list[int]
    min_slack_seconds: int
    shortest_job_seconds: int
    longest_job_seconds: int


def change(host: Host, preferences: Preferences) -> None:
    # Only these columns: dispatch is writing the others.
    Host.objects.filter(pk=host.pk).update(**asdict(preferences))
    news.announce()  # The host may be idle, and now able to take what waits.
