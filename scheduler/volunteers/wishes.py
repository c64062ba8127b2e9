"""What a volunteer asks for on behalf of all their computers."""

from dataclasses import asdict
from datetime import datetime

from django.db import transaction

from scheduler.hosts import preferences
from scheduler.hosts.models import Pool
from scheduler.submitters.models import Submitter
from scheduler.volunteers.models import Volunteer


@transaction.atomic
def choose_work(account: Submitter, wanted: preferences.Preferences) -> None:
    """For their hosts in the pool ``foreign``, and those that join it later."""
    volunteer = Volunteer.locked(account)
    volunteer.preferences = asdict(wanted)
    volunteer.save()
    preferences.change_all(account.hosts.enrolled().filter(pool=Pool.FOREIGN), wanted)


@transaction.atomic
def limit_cpu(
    account: Submitter, now: datetime, *, cores_percent: int, time_percent: int, while_in_use: bool
) -> None:
    volunteer = Volunteer.locked(account)
    volunteer.cores_percent, volunteer.time_percent = cores_percent, time_percent
    volunteer.while_in_use = while_in_use
    # A client tells two sets of limits apart only by this.
    volunteer.limits_time = max(int(now.timestamp()), volunteer.limits_time + 1)
    volunteer.save()
