"""Making a sync smaller after a 413, which may come from a proxy. Nothing is lost by it."""

from batchyard.wire import Held, SyncRequest


def shed(request: SyncRequest) -> bool:
    """Take out what can be sent later, in place. False if there is no such thing."""
    if request.logs:
        request.logs = []
    elif half := len(request.reports) // 2:
        request.held += [Held(report.attempt) for report in request.reports[half:]]
        request.reports = request.reports[:half]
    elif inline := [file for report in request.reports for file in report.files if file.data]:
        for file in inline:  # The reply then says “incomplete”, and each is sent by itself.
            file.data = None
    else:
        return False
    return True
