from typing import Any

from scheduler.submitters.models import Notice


def tell(submitter_id: int, code: Notice.Code, /, **values: Any) -> None:
    """Leave a notice. Call it in the transaction of the event, so that it is told just once."""
    Notice.objects.create(submitter_id=submitter_id, code=code, values=values)
