from typing import Any

from scheduler.submitters.models import Notice, Submitter


def tell(submitter_id: int, code: Notice.Code, /, **values: Any) -> None:
    """Leave a notice. Call it in the transaction of the event, so that it is told just once."""
    Notice.objects.create(submitter_id=submitter_id, code=code, values=values)


def tell_admins(code: Notice.Code, /, **values: Any) -> None:
    for admin in Submitter.objects.filter(is_superuser=True, is_active=True):
        tell(admin.pk, code, **values)
